import pytest

from tests.support import logs
from tests.support.pages import click, drawn, labelled, open_app, text_of
from tests.ui.test_logs_page import ended, opened


@pytest.mark.slow
def test_an_edit_is_saved_when_its_field_is_left_and_cancel_takes_it_back(home, tmp_path):
    workspace, app = opened(home, logs.write(tmp_path / "a.csv", logs.table(logs.CHATS)), plant=2)

    def leave(text):
        return drawn(labelled(app.text_input, "Question").set_value(text).run())

    def reloaded():
        return text_of(open_app("Logs", id=workspace.id, at="1"))

    click(ended(click(app, "Plant the facts")), "Edit")
    assert "cannot be empty" in text_of(leave(" "))
    leave("Which one was it?")
    assert "Which one was it?" in reloaded()
    click(app, "Cancel")
    assert "Reviewed 0 of 4" in reloaded()
    click(app, "Edit")
    assert "Question 2 " in text_of(click(leave("And now?"), "Save"))
    assert "And now?" in reloaded()
