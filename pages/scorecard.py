from membench.ui.scorecard.page import show
from membench.ui.shell import page

with page("Scorecard"):
    show()
