from membench.ui.judge.page import show
from membench.ui.shell import page

with page("Judge"):
    show()
