from membench.ui.logs.page import show_logs
from membench.ui.shell import page

with page("Logs"):
    show_logs()
