from membench.ui.questions.page import show_questions
from membench.ui.run_picker import pick_run
from membench.ui.shell import page

with page("Questions"):
    if run := pick_run("Questions"):
        show_questions(run)
