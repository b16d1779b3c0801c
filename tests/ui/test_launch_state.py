"""What Launch shows is what Start would run."""

import json
import re
from pathlib import Path

import pytest

from membench.adapters.registry import catalogue
from membench.benchmarks import custom
from membench.settings import load_settings
from membench.store.runs import list_runs
from membench.ui.launch import readiness
from membench.ui.launch.datasets import DataSource
from membench.ui.launch.form import ChosenSystem, RunForm
from membench.ui.navigation import script_of
from membench.ui.uploads import save_upload
from tests.support.pages import click, drawn, labelled, open_app, text_of
from tests.support.runs import store_run
from tests.ui.test_launch_page import can_start, launch

pytestmark = pytest.mark.slow


def upload(app, name, content):
    return drawn(app.file_uploader[0].set_value((name, content, "text/csv")).run())


def test_a_reload_keeps_the_form_and_a_new_visit_does_not():
    app = open_app("Launch")
    assert "form" not in app.query_params
    drawn(labelled(app.number_input, "Limit").set_value(16).run())
    assert labelled(open_app("Launch", **app.query_params).number_input, "Limit").value == 16
    restarted = open_app("Launch", form="unknown")
    assert labelled(restarted.number_input, "Limit").value is None
    assert "Your earlier choices are gone" in text_of(restarted)


def test_a_reload_on_another_page_keeps_the_form():
    app = open_app("Launch")
    drawn(labelled(app.number_input, "Limit").set_value(16).run())
    app.query_params.clear()
    drawn(app.switch_page(str(script_of("Runs"))).run())
    reloaded = open_app("Runs", **app.query_params)
    reloaded.query_params.clear()
    drawn(reloaded.switch_page(str(script_of("Launch"))).run())
    assert labelled(reloaded.number_input, "Limit").value == 16


def test_one_price_alone_does_not_make_the_other_free(model_server):
    app = launch(answer_model="gpt-4o")

    def price(side, dollars):
        drawn(labelled(app.number_input, f"Dollars a million {side} tokens").set_value(dollars).run())

    price("input", 3)
    assert "Give both prices of gpt-4o" in text_of(app)
    assert not can_start(app)
    price("output", 9)
    assert app.session_state["form"].spec(load_settings()).prices == {"gpt-4o": (3, 9)}
    assert labelled(app.number_input, "Budget in dollars").proto.format == "%g"


def test_the_summary_shows_the_cap_and_the_spec_has_what_the_spending_form_holds():
    app = launch()
    assert "Budget $10.00, the default" in text_of(app)
    drawn(labelled(app.number_input, "Budget in dollars").set_value(2).run())
    assert "Budget $2.00" in text_of(app)
    drawn(labelled(app.checkbox, "Remove the cap").check().run())
    assert "Budget No cap" in text_of(app)

    drawn(labelled(app.text_area, "Model options").set_value("temperature").run())
    assert "Cannot read the model option" in text_of(app)
    assert not can_start(app)
    drawn(labelled(app.text_area, "Model options").set_value("temperature=1\n\nm:seed=2\n").run())
    drawn(labelled(app.text_input, "Other models to price").set_value(" embedder, ").run())
    for side in ("input", "output"):
        drawn(labelled(app.number_input, f"Dollars a million {side} tokens").set_value(0).run())
    spec = app.session_state["form"].spec(load_settings())
    assert (spec.budget, spec.prices) == ("none", {"embedder": (0, 0)})
    assert spec.model_options == {"": {"temperature": 1}, "m": {"seed": 2}}


@pytest.mark.parametrize("ending", [b",,,,", b""])
def test_an_unquoted_comma_is_named_without_the_internal_path(ending):
    broken = custom.template("csv") + b"\nsam,m3,2024-04-02 11:00,Sam,Yes, I will" + ending
    app = upload(launch(benchmark="custom"), "mine.csv", broken)
    assert re.search(r" mine.csv, line \d+.*unquoted comma", text_of(app))
    assert "uploads" not in text_of(app)
    assert can_start(upload(app, "mine.csv", custom.template("csv")))


def test_a_typed_path_empties_the_uploader(tmp_path):
    (path := tmp_path / "typed.json").write_bytes(custom.template("json"))
    app = upload(launch(benchmark="custom"), "mine.csv", custom.template("csv"))
    drawn(labelled(app.text_input, "Or give a path, or hf:owner/name").set_value(str(path)).run())
    assert (app.session_state["form"]["data"], app.file_uploader[0].value) == (str(path), None)


def test_an_upload_goes_with_the_last_run_that_uses_it_or_on_request(db, home):
    used, unused = save_upload("used.csv", custom.template("csv")), save_upload("unused.csv", b"private")
    launch(benchmark="custom", data=str(used))
    for _ in range(2):
        store_run(db, questions=2, spec={"data": str(used)})
    app = click(open_app("Runs"), "Delete for good")
    assert used.exists() and unused.exists()
    setup = open_app("Setup")
    assert "used.csv 1 run" in text_of(setup)
    click(setup, "Remove unused uploads")
    assert used.exists() and not unused.exists()
    click(app, "Delete for good")
    assert not list_runs(db)
    assert not [*home.glob("uploads/*"), *home.glob("prepared/custom-*")]
    app = launch(benchmark="custom", data=str(used))
    assert "Your upload used.csv has been removed" in text_of(app)
    assert "has been removed" not in text_of(upload(app, "used.csv", custom.template("csv")))
    assert can_start(app)


def need(adapter, options=None, opened=None, **values):
    entry = next(each for each in catalogue(load_settings()) if each.name == adapter)
    return readiness.need_of(RunForm([ChosenSystem(adapter, options or {})], values), entry, opened).words


def test_mem0_is_ready_only_with_a_model(model_server):
    assert need("mem0") == "Needs a model"
    assert not can_start(launch("mem0"))
    assert need("mem0", answer_model="gpt-4o") == need("mem0", {"model": "gpt-4o"}) == "Ready"


@pytest.mark.parametrize(("downloaded", "words"), [(False, "Downloads 90 MB first"), (True, "Ready")])
def test_a_keyless_tile_tells_of_its_download(monkeypatch, downloaded, words):
    monkeypatch.setattr(readiness, "is_downloaded", lambda *_: downloaded)
    assert {need("dense"), need("hybrid"), need("mem0", {"infer": "false"})} == {words}


def test_a_tile_tells_of_the_larger_download_for_other_languages(monkeypatch):
    monkeypatch.setattr(readiness, "is_downloaded", lambda *_: False)
    said = "Mi tienda está en Vigo y abre a las nueve, pero no por la tarde. ¿Qué puedo hacer con el pedido?"
    turns = [{"role": "user", "text": said}] * 5
    case = {"sessions": [{"turns": turns}], "questions": [{"question": "¿Dónde?", "answer": "Vigo"}]}
    Path("es.json").write_text(json.dumps([case]), encoding="utf-8")
    own = {"benchmark": "custom", "data": "es.json"}
    opened = DataSource.of(RunForm([], own)).open()
    assert need("dense", opened=opened, **own) == "Downloads 470 MB first"
    assert need("dense", {"embedding_model": readiness.LOCAL_MODEL}, opened, **own) == "Downloads 90 MB first"
    assert need("dense", **own) == "May download a model first"


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert need("lwc") == "Needs the program lwc"
