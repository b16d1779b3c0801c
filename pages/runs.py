from membench.ui.runs.page import show_runs
from membench.ui.shell import page

with page("Runs"):
    show_runs()
