from membench.ui.setup.page import show_setup
from membench.ui.shell import page

with page("Setup"):
    show_setup()
