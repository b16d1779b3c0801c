"""Draws the settings that every system in the run shares: the sample, the models and the limits."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from membench.benchmarks.registry import get_benchmark
from membench.benchmarks.sampling import categories_of
from membench.reports.wording import category_name
from membench.spec import DEFAULT_K, EQUAL_CONTEXT_TOKENS, TOKENS_FOR_K_HITS
from membench.store.runs import list_runs
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.launch.connect import offer_connection
from membench.ui.launch.datasets import OpenedData
from membench.ui.launch.fields import count, field, text_field
from membench.ui.launch.form import RunForm
from membench.ui.models import pick_model, pick_models
from membench.ui.run_picker import run_label
from membench.ui.spending import spending_form
from membench.ui.state import database

_COMMON_K = (1, 3, 5, 10, 20, 50, 100)
_COMMON_SIZES = (250, 500, 1000, 2000, 4000, 8000, 16000)


def choose_conditions(form: RunForm, opened: OpenedData | None) -> None:
    limit, judge, reader = st.columns([2, 3, 3])
    with limit:
        explanation = "How many questions to ask, drawn in proportion from each category."
        count(form, "limit", "Limit", explanation, empty="All")
    with judge:
        pick_models(
            "Judge model",
            role="judge",
            placeholder="The reader model" if form["answer_model"] else "None: test the search only",
            help="Marks each answer against the expected one. Several judges vote.",
            **field(form, "judge_models"),
        )
    with reader:
        pick_model(
            "Reader model",
            role="answer",
            placeholder="The judge model" if form["judge_models"] else "None: test the search only",
            help="Answers each question from what a system finds.",
            **field(form, "answer_model"),
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        offer_connection()
        _stopping(form)
    spending_form("form:spending", form.models, form.first_spending, kept=form.typed_spending)
    with st.expander("More settings", key="more_settings", on_change="rerun") as more:
        if more.open:
            sample, reading, speed, reuse = st.tabs(
                ["Sample", "Reader and judge", "Speed", "Sweep and reuse"]
            )
            with sample:
                _sample(form, opened)
            with reading:
                _reading(form)
            with speed:
                _speed(form)
            with reuse:
                _reuse(form)


def _stopping(form: RunForm) -> None:
    with st.container(horizontal=True, vertical_alignment="center", width="content"):
        st.toggle(
            "Stop once the verdict is sure",
            help="Adds conversations a few at a time, and drops each system that is clearly behind. That "
            "saves storing the rest, which is usually the main cost. You can go on to the full run later.",
            **field(form, "until_settled"),
        )
        if form["until_settled"]:
            st.number_input(
                "Tie margin in points",
                value=None,
                step=1.0,
                format="%g",
                placeholder="None: only a winner",
                help="Also stop once the remaining systems are shown to be within this many points.",
                width=220,
                **field(form, "margin"),
            )


def _sample(form: RunForm, opened: OpenedData | None) -> None:
    benchmark = get_benchmark(form["benchmark"])
    categories = categories_of(benchmark, opened.dataset) if opened else benchmark.categories
    with st.grid(2):
        _several(form, "categories", "Categories", categories, "The standard set", category_name)
        _several(form, "cases", "Conversations", opened.cases if opened else (), "All")
    with st.grid(4, min_column_width=120):
        count(
            form,
            "max_cases",
            "Most conversations",
            "Use at most this many. Storing them is usually the main cost.",
            empty="All",
        )
        count(
            form, "start", "Start index", "How many conversations to skip at the start of the file.", least=0
        )
        count(form, "seed", "Seed", "The same seed draws the same sample.", least=0)
        count(form, "repeats", "Repeats", "How many times to store and ask, to see how much scores vary.")
    st.toggle("Draw a new sample for each repeat", **field(form, "resample"))
    with st.grid(2):
        hint = 'A path, or "pinned" for the published list' if benchmark.errata else "A path"
        st.text_input(
            "Errata",
            placeholder=hint,
            help="A file that lists expected answers which are known to be wrong.",
            **text_field(form, "errata"),
        )
        _several(form, "acknowledge", "Acknowledge as sensitive", opened.cases if opened else (), "None")


def _reading(form: RunForm) -> None:
    with st.grid(3, min_column_width=140):
        count(
            form,
            "context_tokens",
            "Context size",
            "The tokens of memories that each system shows the reader. The default is "
            f"{EQUAL_CONTEXT_TOKENS:,}, or a quarter of the median history if that is less.",
            empty=f"{TOKENS_FOR_K_HITS:,}" if form["k"] or form["sweep_k"] else "Automatic",
        )
        count(
            form,
            "k",
            "k",
            "Show the reader each system's first k hits, instead of an equal amount of text. "
            "That favours a system with long hits.",
            empty=str(DEFAULT_K) if form["sweep_k"] else "As many as fit",
        )
        count(
            form,
            "answer_tokens",
            "Longest answer",
            "The most tokens that the reader may write. Each benchmark has its own default.",
            empty="Default",
        )
    if form["k"] or form["fill_context"]:
        st.toggle(
            "Fill the context all the same",
            help="Then k is only the number of hits that recall@k covers.",
            **field(form, "fill_context"),
        )
    if not form.has_model:
        plain.caption("Choose a reader or judge model to set how they work.")
        return
    with st.grid(4, min_column_width=120):
        st.selectbox(
            "Reader",
            ("one-shot", "agentic"),
            help="A one-shot reader answers from one search. An agentic reader may search again.",
            **field(form, "reader"),
        )
        count(form, "max_steps", "Most searches", "How often an agentic reader may search for one question.")
        st.selectbox("Answer style", ("short", "reasoned"), **field(form, "answer_style"))
        st.selectbox("Judge style", ("strict", "lenient"), **field(form, "judge_style"))
    st.toggle(
        "Double-check each verdict with the expected and the given answer swapped",
        **field(form, "double_check"),
    )
    with st.grid(2):
        st.text_area(
            "Own reader prompt",
            help="It must hold `{context}` and `{question}`, which are filled in.",
            **text_field(form, "answer_prompt"),
        )
        st.text_area(
            "Own judge prompt",
            help="It must hold `{question}`, `{gold}` (the expected answer) and `{prediction}`.",
            **text_field(form, "judge_prompt"),
        )


def _speed(form: RunForm) -> None:
    count(
        form,
        "workers",
        "Workers",
        "How many questions are worked on at once. With 0, membench chooses.",
        least=0,
    )
    st.toggle("Reuse cached replies", **field(form, "cache"))
    roles = ["answer", "judge", "embedding"] if form.has_model else []
    for endpoint in dict.fromkeys([*roles, *form["limits"]]):
        _limit(form, endpoint)
    others = [system.adapter for system in form.systems if system.adapter not in form["limits"]]
    st.selectbox(
        "Limit a system's calls",
        dict.fromkeys(others),
        None,
        placeholder="Choose a system",
        **bound("add_limit", None, lambda name: form.values.update(limits=form["limits"] | {name: {}})),
    )


def _limit(form: RunForm, endpoint: str) -> None:
    limit = form["limits"].get(endpoint, {})
    name, *sides = st.columns(3, vertical_alignment="bottom")
    name.text(f"Limits on {endpoint} calls")

    def tied(part: str) -> dict[str, Any]:
        def store(value: Any) -> None:
            limits = form["limits"] | {endpoint: form["limits"].get(endpoint, {}) | {part: value}}
            form.values["limits"] = {key: parts for key, parts in limits.items() if any(parts.values())}

        return bound(f"limit:{endpoint}:{part}", limit.get(part), store) | {
            "value": None,
            "placeholder": "None",
        }

    sides[0].number_input("Calls at once", 1, step=1, **tied("concurrency"))
    sides[1].number_input("Calls a minute", 0.001, step=10.0, format="%g", **tied("requests_per_minute"))


def _reuse(form: RunForm) -> None:
    kept = {run.id: run_label(run) for run in list_runs(database()) if run.spec_json.get("keep")}
    with st.grid(2):
        _further(form, "k", "Further values of k", _COMMON_K, form["k"] or DEFAULT_K)
        _further(form, "context_tokens", "Further context sizes", _COMMON_SIZES, form["context_tokens"])
        st.selectbox(
            "Query the kept memories of",
            dict.fromkeys(filter(None, [*kept, form["eval_only"]])),
            None,
            format_func=lambda run_id: kept.get(run_id, run_id),
            placeholder="No run: store afresh",
            help="Skips storing them again. The data and systems must be that run's, so clone it first.",
            **field(form, "eval_only"),
        )
    st.toggle(
        "Keep the memories afterwards",
        help="Another run can then query them without storing them again.",
        **field(form, "keep"),
    )


def _further(form: RunForm, name: str, label: str, common: Sequence[int], first: int | None) -> None:
    swept = f"sweep_{name}"
    further = [str(value) for value in form[swept]]
    st.multiselect(
        label,
        dict.fromkeys([*(str(value) for value in common if value != first), *further]),
        accept_new_options=True,
        select_all=False,
        placeholder="None",
        help="Each value gets a run of its own, on the same memories. The scorecard compares them.",
        **bound(f"form:{swept}", further, lambda chosen: form.values.update({swept: chosen})),
    )


def _several(
    form: RunForm,
    name: str,
    label: str,
    options: Sequence[str],
    empty: str,
    shown: Callable[[str], str] = str,
) -> None:
    st.multiselect(
        label,
        dict.fromkeys([*options, *form[name]]),
        format_func=shown,
        accept_new_options=not options,
        placeholder=empty,
        **field(form, name),
    )
