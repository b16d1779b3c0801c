"""Draws the form for what every system in the run shares: the sample, the models and the limits."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st

from membench.benchmarks.registry import get_benchmark
from membench.benchmarks.sampling import categories_of
from membench.store.runs import list_runs
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.launch.datasets import OpenedData
from membench.ui.launch.draft import Draft
from membench.ui.launch.fields import count, field, text_field
from membench.ui.models import pick_model, pick_models
from membench.ui.navigation import link
from membench.ui.run_picker import run_label
from membench.ui.state import database, settings

_COMMON_K = (1, 3, 5, 10, 20, 50, 100)
_COMMON_BUDGETS = (250, 500, 1000, 2000, 4000, 8000, 16000)


def choose_conditions(draft: Draft, opened: OpenedData | None) -> None:
    limit, reader, judge = st.columns([2, 3, 3])
    with limit:
        count(
            draft, "limit", "Limit", "Questions to ask, drawn in proportion from each category.", empty="All"
        )
    with reader:
        pick_model(
            "Reader model",
            role="answer",
            placeholder="The judge model" if draft["judge_models"] else "None: retrieval only",
            help="Answers from what each system retrieves.",
            **field(draft, "answer_model"),
        )
    with judge:
        pick_models(
            "Judge model",
            role="judge",
            placeholder="The reader model" if draft["answer_model"] else "None: retrieval only",
            help="Marks each answer against the gold. Several judges vote.",
            **field(draft, "judge_models"),
        )
    if not settings().endpoint("answer").configured:
        link("Setup", "Add a key to have answers written and judged")
    _stopping(draft)
    with st.expander("More settings", key="more_settings", on_change="rerun") as more:
        if more.open:
            sample, reading, cost, reuse = st.tabs(
                ["Sample", "Reader and judge", "Cost and speed", "Sweep and reuse"]
            )
            with sample:
                _sample(draft, opened)
            with reading:
                _reading(draft)
            with cost:
                _cost(draft)
            with reuse:
                _reuse(draft)


def _stopping(draft: Draft) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.toggle(
            "Stop once the verdict is sure",
            help="Takes conversations in small waves, and drops a contender that is surely behind. "
            "It saves ingestion, which is what costs. You can go on to the full run afterwards.",
            **field(draft, "until_settled"),
        )
        if draft["until_settled"]:
            st.number_input(
                "Tie margin in points",
                value=None,
                step=1.0,
                format="%g",
                placeholder="None: only a winner",
                help="Also stop once those left are surely this close to each other.",
                width=220,
                **field(draft, "margin"),
            )


def _sample(draft: Draft, opened: OpenedData | None) -> None:
    benchmark = get_benchmark(draft["benchmark"])
    categories = categories_of(benchmark, opened.dataset) if opened else benchmark.categories
    with st.grid(2):
        _several(draft, "categories", "Categories", categories, "The standard set")
        _several(draft, "cases", "Conversations", opened.cases if opened else (), "All")
    with st.grid(4, min_column_width=120):
        count(draft, "max_cases", "Most conversations", "A cap, since ingestion is what costs.", empty="All")
        count(draft, "start", "Start index", "Conversations to skip, in file order.", least=0)
        count(draft, "seed", "Seed", "The same seed draws the same sample.", least=0)
        count(draft, "repeats", "Repeats", "Ingest and ask again, to measure the variance.")
    st.toggle("Draw a new sample for each repeat", **field(draft, "resample"))
    with st.grid(2):
        hint = 'A path, or "pinned" for the published list' if benchmark.errata else "A path"
        st.text_input(
            "Errata", placeholder=hint, help="Known faulty gold answers.", **text_field(draft, "errata")
        )
        _several(draft, "acknowledge", "Acknowledge as sensitive", opened.cases if opened else (), "None")


def _reading(draft: Draft) -> None:
    with st.grid(3, min_column_width=140):
        count(draft, "k", "k", "The most memories that a system may return.")
        count(draft, "context_tokens", "Context budget", "The most tokens of memories that the reader sees.")
        count(draft, "answer_tokens", "Longest answer", "In tokens.", empty="The benchmark's")
    st.toggle(
        "Fill the context budget",
        help="Ask each system for as many hits as fill the budget, up to its own limit. Ten facts are less "
        "text than ten turns, so this is fairer than one k for all. Figures at k count the first k hits.",
        **field(draft, "fill_context"),
    )
    if not draft.has_model:
        plain.caption("Choose a reader or judge model to set how they work.")
        return
    with st.grid(4, min_column_width=120):
        st.selectbox(
            "Reader",
            ("one-shot", "agentic"),
            help="An agentic one may search again.",
            **field(draft, "reader"),
        )
        count(draft, "max_steps", "Most searches", "For an agentic reader.")
        st.selectbox("Answer style", ("short", "reasoned"), **field(draft, "answer_style"))
        st.selectbox("Judge style", ("strict", "lenient"), **field(draft, "judge_style"))
    st.toggle("Double-check each verdict with gold and answer swapped", **field(draft, "double_check"))
    with st.grid(2):
        st.text_area(
            "Own reader prompt",
            placeholder="With {context} and {question}",
            **text_field(draft, "answer_prompt"),
        )
        st.text_area(
            "Own judge prompt",
            placeholder="With {question}, {gold} and {prediction}",
            **text_field(draft, "judge_prompt"),
        )


def _cost(draft: Draft) -> None:
    with st.grid(2):
        st.number_input(
            "Budget in dollars",
            0.0,
            value=None,
            step=1.0,
            format="%g",
            placeholder="No cap",
            help="A hard cap. The run stops before it, and can be resumed.",
            **field(draft, "budget"),
        )
        count(draft, "workers", "Workers", "Questions in flight at once. With 0, membench chooses.", least=0)
    st.toggle("Reuse cached replies", **field(draft, "cache"))
    models = dict.fromkeys(filter(None, [draft["answer_model"], *draft["judge_models"], *draft["prices"]]))
    for model in models:
        _price(draft, model)
    roles = ["answer", "judge", "embedding"] if draft.has_model else []
    for endpoint in dict.fromkeys([*roles, *draft["limits"]]):
        _limit(draft, endpoint)
    others = [system.adapter for system in draft.systems if system.adapter not in draft["limits"]]
    st.selectbox(
        "Limit a system's calls",
        dict.fromkeys(others),
        None,
        **bound("add_limit", None, lambda name: draft.values.update(limits=draft["limits"] | {name: {}})),
    )


def _price(draft: Draft, model: str) -> None:
    name, *sides = st.columns(3, vertical_alignment="bottom")
    name.text(f"Price of {model}")

    def store(side: int, price: float | None) -> None:
        """Emptying both sides brings back the listed price."""
        pair = list(draft["prices"].get(model, (None, None)))
        pair[side] = price
        others = {other: given for other, given in draft["prices"].items() if other != model}
        draft.values["prices"] = others | ({} if pair == [None, None] else {model: tuple(pair)})

    for side, word in enumerate(("input", "output")):
        sides[side].number_input(
            f"Dollars a million {word} tokens",
            0.0,
            value=None,
            format="%g",
            placeholder="As listed",
            **bound(
                f"price:{word}:{model}", draft["prices"].get(model, (None, None))[side], partial(store, side)
            ),
        )


def _limit(draft: Draft, endpoint: str) -> None:
    limit = draft["limits"].get(endpoint, {})
    name, *sides = st.columns(3, vertical_alignment="bottom")
    name.text(f"Limits on {endpoint} calls")

    def tied(part: str) -> dict[str, Any]:
        def store(value: Any) -> None:
            limits = draft["limits"] | {endpoint: draft["limits"].get(endpoint, {}) | {part: value}}
            draft.values["limits"] = {key: parts for key, parts in limits.items() if any(parts.values())}

        return bound(f"limit:{endpoint}:{part}", limit.get(part), store) | {
            "value": None,
            "placeholder": "None",
        }

    sides[0].number_input("Calls at once", 1, step=1, **tied("concurrency"))
    sides[1].number_input("Calls a minute", 0.001, step=10.0, format="%g", **tied("requests_per_minute"))


def _reuse(draft: Draft) -> None:
    kept = {run.id: run_label(run) for run in list_runs(database()) if run.spec_json.get("keep")}
    with st.grid(2):
        _further(draft, "k", "Further values of k", _COMMON_K)
        _further(draft, "context_tokens", "Further context budgets", _COMMON_BUDGETS)
        st.selectbox(
            "Query the kept memories of",
            dict.fromkeys(filter(None, [*kept, draft["eval_only"]])),
            None,
            format_func=lambda run_id: kept.get(run_id, run_id),
            placeholder="No run: ingest afresh",
            help="Skips ingestion. The data and systems must be that run's, so clone it first.",
            **field(draft, "eval_only"),
        )
    st.toggle(
        "Keep the memories afterwards", help="So that another run can query them.", **field(draft, "keep")
    )


def _further(draft: Draft, name: str, label: str, common: Sequence[int]) -> None:
    swept = f"sweep_{name}"
    further = [str(value) for value in draft[swept]]
    st.multiselect(
        label,
        dict.fromkeys([*(str(value) for value in common if value != draft[name]), *further]),
        accept_new_options=True,
        select_all=False,
        placeholder="None",
        help="A run for each, on one ingestion. The scorecard's Best setting tab compares them.",
        **bound(f"draft:{swept}", further, lambda chosen: draft.values.update({swept: chosen})),
    )


def _several(draft: Draft, name: str, label: str, options: Sequence[str], empty: str) -> None:
    st.multiselect(
        label,
        dict.fromkeys([*options, *draft[name]]),
        accept_new_options=not options,
        placeholder=empty,
        **field(draft, name),
    )
