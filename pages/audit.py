from membench.ui.audit.page import show
from membench.ui.shell import page

with page("Audit"):
    show()
