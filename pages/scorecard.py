from membench.ui.run_picker import pick_run
from membench.ui.shell import page

with page("Scorecard"):
    pick_run("Scorecard")
