from membench.ui.leaderboard.page import show
from membench.ui.shell import page

with page("Leaderboard"):
    show()
