"""Launch offers a vendor's preset, and its form shows the values that would apply."""

import pytest

from membench.ui.launch.form import ChosenSystem, RunForm
from tests.support.pages import open_app


@pytest.mark.slow
def test_choosing_the_preset_shows_its_values_and_lets_them_be_changed():
    system = ChosenSystem("hindsight", key="h")
    app = open_app("Launch", {"form": RunForm([system]), "options:h": True})

    def box(label):
        app.session_state["options:h"] = True
        return next(each for each in app.run().selectbox if each.label == label)

    def choose(label, value):
        box(label).select(value)
        app.session_state["options:h"] = True
        app.run()

    choose("Preset", "vendor")
    assert (system.options, box("Budget").value) == ({"preset": "vendor"}, "high")
    choose("Budget", "mid")
    assert system.options == {"preset": "vendor", "budget": "mid"}
