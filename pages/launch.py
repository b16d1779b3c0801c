from membench.ui.launch.page import show_launch
from membench.ui.shell import page

with page("Launch"):
    show_launch()
