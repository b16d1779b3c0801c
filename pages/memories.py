from membench.ui.memories.page import show_memories
from membench.ui.run_picker import pick_run
from membench.ui.shell import page

with page("Memories"):
    if run := pick_run("Memories"):
        show_memories(run)
