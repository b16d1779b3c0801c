import dataclasses
import functools
import shlex
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from membench.adapters.registry import catalogue
from membench.benchmarks import custom, locomo
from membench.benchmarks.protocol import Download
from membench.benchmarks.registry import benchmark_names
from membench.errors import InputError
from membench.reports.wording import category_name
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.runs import list_runs
from membench.ui.launch.form import ChosenSystem, RunForm
from membench.ui.launch.presets import PRESETS
from membench.ui.uploads import save_upload
from tests.support.cheats import drinkers
from tests.support.model_server import ModelServer
from tests.support.pages import after_jobs, click, drawn, labelled, open_app, text_of
from tests.support.runs import store_run
from tests.support.samples import locomo_record, write_json

pytestmark = pytest.mark.slow


def launch(*adapters, state=None, **values):
    form = RunForm([ChosenSystem(adapter) for adapter in adapters or ["bm25"]], values)
    return open_app("Launch", {"form": form} | (state or {}))


def command(app):
    return shlex.split(app.code[0].value)


def can_start(app):
    return not labelled(app.button, "Start").disabled


def test_the_first_visit_is_ready_to_start_for_free():
    app = open_app("Launch")
    assert "64 questions from 4 conversations" in text_of(app)
    assert "No model calls, so no cost." in text_of(app)
    assert "Needs ZEP_API_KEY" in text_of(app)
    assert can_start(app)


def test_a_model_is_connected_without_leaving_the_page(monkeypatch):
    monkeypatch.setattr("membench.ui.state.entered", {})
    with ModelServer() as models:
        app = click(open_app("Launch"), "Connect a model")
        app.text_input("OPENAI_API_KEY").set_value(models.key)
        app.text_input("OPENAI_BASE_URL").set_value(models.url)
        click(click(app, "Save"), "Done")
    assert "gpt-4o-mini" in labelled(app.multiselect, "Judge model").options
    assert "Done" not in [button.label for button in app.button]


def test_presets_keep_the_chosen_systems_and_data():
    form = RunForm([ChosenSystem("hybrid")], {"answer_model": "m", "categories": ["temporal"]})
    PRESETS["quick"].apply(form)
    assert (form["benchmark"], form["limit"], form["categories"]) == ("locomo", 50, ())
    form.choose_benchmark("beam")
    PRESETS["defensible"].apply(form)
    spec = form.spec(load_settings())
    assert (spec.benchmark, spec.limit, spec.repeats, spec.answer_model) == ("beam", None, 3, "m")
    assert {entry.adapter for entry in spec.adapters} == {
        "hybrid",
        "no-memory",
        "refuse",
        "full-context",
        "oracle",
    }
    assert [name for name, preset in PRESETS.items() if preset.describes(form)] == ["defensible"]


def test_the_limit_shows_its_stratified_sample_and_its_command():
    app = open_app("Launch")
    drawn(labelled(app.number_input, "Limit").set_value(16).run())
    drawn_sample = {"multi_hop": 3, "temporal": 4, "open_domain": 2, "single_hop": 7}
    assert " ".join(f"{category_name(name)} {count}" for name, count in drawn_sample.items()) in text_of(app)
    assert "--limit 16" in app.code[0].value


@pytest.mark.parametrize("name", benchmark_names())
def test_every_benchmark_draws_with_every_setting_and_no_download(name, home):
    app = launch(benchmark=name, state={"more_settings": True})
    assert can_start(app) == (name != "custom")
    assert not (home / "downloads").exists()


def test_every_adapter_has_a_form_without_its_local_options():
    entries = [
        entry for entry in catalogue(load_settings()) if entry.role == "contender" and not entry.local_only
    ]
    form = RunForm([ChosenSystem(entry.name, key=entry.name) for entry in entries])
    app = open_app("Launch", {"form": form} | {f"options:{entry.name}": True for entry in entries})
    shown = {widget.key for widget in (*app.text_input, *app.toggle, *app.selectbox)}
    for entry in entries:
        for option in entry.options:
            assert (f"option:{entry.name}:{option.name}" in shown) != option.local_only
    assert "zep: Set ZEP_API_KEY" in text_of(app)
    assert not can_start(app)


def test_one_adapter_enters_twice_and_a_bad_option_is_named():
    app = click(launch("hybrid"), "Duplicate")
    twin = app.session_state["form"].systems[1].key

    def set_window(text):
        app.session_state[f"options:{twin}"] = True
        app.run().text_input(f"option:{twin}:window").set_value(text)
        return drawn(app.run())

    assert "must be a whole number" in text_of(set_window("wide"))
    assert not can_start(app)
    assert {"hybrid", "hybrid:window=2,label=hybrid 2"} <= set(command(set_window("2")))
    assert can_start(app)


def test_the_doctor_reports_on_a_system():
    assert "passed planted fact" in text_of(after_jobs(click(launch(), "Check")))


def test_an_upload_is_previewed_and_a_broken_one_is_explained():
    app = launch(benchmark="custom")
    drawn(app.file_uploader[0].set_value(("mine.csv", custom.template("csv"), "text/csv")).run())
    assert "What was understood" in text_of(app)
    assert "4 questions from 2 conversations" in text_of(app)
    assert can_start(app)
    drawn(app.file_uploader[0].set_value(("mine.json", b"{broken", "application/json")).run())
    assert "mine.json" in text_of(app)
    assert not can_start(app)


def test_an_upload_stays_in_its_folder(home):
    assert save_upload("../..\\con:fig.json", b"{}").relative_to(home / "uploads").name == "con_fig.json"


def test_a_benchmark_is_downloaded_on_request(tmp_path, monkeypatch):
    write_json(tmp_path / "locomo10.json", [locomo_record()])
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        copy = Download(f"http://127.0.0.1:{site.server_port}/locomo10.json", "locomo/locomo10.json")
        monkeypatch.setattr(locomo, "DOWNLOAD", copy)
        monkeypatch.setattr(
            locomo, "BENCHMARK", dataclasses.replace(locomo.BENCHMARK, downloads=lambda _: [copy])
        )
        words = text_of(click(launch(benchmark="locomo"), "Download"))
        site.shutdown()
    assert "downloaded" in words
    assert "from 1 conversation" in words


def test_a_rejected_key_is_named_and_nothing_is_started(model_server, monkeypatch, db):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-the-right-key")
    app = click(launch(answer_model="gpt-4o-mini", limit=2), "Start")
    assert "rejected the key" in text_of(app)
    assert can_start(app)
    assert not list_runs(db)


def test_a_clone_is_the_same_run_even_with_every_setting_on_show(db, model_server, tmp_path):
    fields = {
        "adapters": ["hybrid:rerank=yes,window=1,label=wide", "oracle"],
        "benchmark": "longmemeval",
        "variant": "oracle",
        "benchmark_options": {"drop_future": "true"},
        "categories": ["multi-session"],
        "limit": 9,
        "sweep_k": [5, 7],
        "judge_models": ["a", "b", "c"],
        "judge_prompt": "{question} {gold} {prediction}",
        "double_check": True,
        "budget": 2.5,
        "prices": {"a": (1, 2)},
        "limits": {"judge": {"concurrency": 2}},
        "keep": True,
        "cache": False,
    }
    run = store_run(db, spec=fields)
    app = drawn(open_app("Launch", {"more_settings": True}, clone=run.id).run())
    assert app.session_state["form"].spec(load_settings()) == run.spec


@pytest.mark.parametrize(("size", "on_other_data"), [(291, None), (2000, None), (4000, 4000)])
def test_a_clone_takes_no_context_size_that_was_fitted_to_its_data_to_other_data(db, size, on_other_data):
    run = store_run(db, questions=2, spec={"benchmark": "demo", "k": None, "context_tokens": size})
    form = RunForm.cloned(run, load_settings())
    assert form["context_tokens"] == size
    form.choose_benchmark("locomo")
    assert form["context_tokens"] == on_other_data


def test_a_clone_drops_code_commands_and_secrets(db):
    adapters = ["mine.py:Memory", "command:config=tool.toml", "lwc:binary=other", "bm25"]
    spec = RunSpec(
        benchmark="demo",
        adapters=[*adapters, "http:url=http://127.0.0.1:1,api_key=hunter2-hunter2"],
        answer_model="command:agent --print",
        judge_models=["command:agent"],
        scheduler="tcp://127.0.0.1:1",
    )
    form = RunForm.cloned(store_run(db, spec=spec.redacted().model_dump()), load_settings())
    assert form.spec(load_settings()) == RunSpec(
        benchmark="demo", adapters=["bm25", "http:url=http://127.0.0.1:1"], context_tokens=spec.context_size
    )
    assert len(form.notes) == 6


@pytest.mark.parametrize(
    "form",
    [
        RunForm([ChosenSystem("bm25")], {"answer_model": " command:agent"}),
        RunForm([ChosenSystem("bm25")], {"judge_models": ["gpt-4o", "command:agent"]}),
        RunForm([ChosenSystem("hybrid", {"model": "command:agent"})]),
        RunForm([ChosenSystem("mine.py:Memory")]),
    ],
)
def test_no_field_can_choose_code_to_run(form):
    with pytest.raises(InputError, match="command line only"):
        form.spec(load_settings())
    assert not can_start(open_app("Launch", {"form": form}))


def test_the_preset_of_all_questions_does_not_stop_early():
    form = RunForm([], {"until_settled": True})
    PRESETS["defensible"].apply(form)
    assert not form["until_settled"]


def test_the_doctor_can_check_with_the_users_data(tmp_path):
    app = after_jobs(click(launch(benchmark="custom", data=str(drinkers(tmp_path)["data"])), "Check"))
    assert "Asked 'What is my favourite drink?'" in text_of(after_jobs(click(app, "Check with my data")))
