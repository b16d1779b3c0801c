"""A widget and its stored value stay in step, whatever a busy browser and server do to the reruns."""

import pytest

from membench.ui import binding


class Rerun(Exception):
    pass


class Page:
    def __init__(self):
        self.session_state, self.stored = {}, "a.csv"

    def rerun(self):
        raise Rerun

    def draw(self):
        return binding.bound("path", self.stored, lambda text: setattr(self, "stored", text))


@pytest.fixture
def page(monkeypatch):
    monkeypatch.setattr(binding, "st", Page())
    return binding.st


@pytest.mark.parametrize(("reported", "stored"), [("a.csv", "b.csv"), ("", "b.csv"), ("typed", "typed")])
def test_a_replaced_widget_counts_only_if_it_was_edited(page, reported, stored):
    old = page.draw()
    page.stored = "b.csv"
    page.draw()
    page.session_state[old["key"]] = reported
    old["on_change"]()
    assert page.stored == stored


def test_an_edit_whose_callback_never_ran_is_stored_all_the_same(page):
    page.stored = ""
    page.session_state[page.draw()["key"]] = "typed"
    with pytest.raises(Rerun):
        page.draw()
    assert page.stored == "typed"
    assert page.session_state[page.draw()["key"]] == "typed"
