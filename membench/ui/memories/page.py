"""Lays out the Memories page."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import streamlit as st

from membench.reports.data.memories import (
    NOTHING_KEPT,
    SUSPICION,
    answers_not_held,
    listings_by_case,
    read_remembered,
)
from membench.reports.names import short_names
from membench.reports.render.charts.colours import system_colours
from membench.store.listings import LIMITS, Listed
from membench.store.results import as_question, get_question
from membench.store.tables import Run
from membench.ui import plain
from membench.ui.clickable import show_clickable
from membench.ui.explain import offer_explanation
from membench.ui.memories.selection import SHOWS, MemoriesView, evidence_of, pages_of, select
from membench.ui.navigation import link
from membench.ui.state import database
from membench.ui.url_view import whole_number

_LONGEST_TEXT = 4000


def show_memories(run: Run) -> None:
    db, view = database(), MemoriesView.of(st.query_params)
    if not (listings := listings_by_case(db, run)):
        plain.empty("No memories to show", NOTHING_KEPT)
        return
    asked = get_question(db, run.id, view.question) if view.question else None
    if view.question and asked is None:
        plain.notice(f"This run has no question {view.question}.", "warning")
    repeat = whole_number(view.repeat)
    first = next((case for case, its_repeat in listings if its_repeat == repeat), "")
    view = replace(
        view,
        case=asked.case_id if asked else view.case or first,
        question=asked.id if asked else "",
        show=view.show if view.show in SHOWS else "all",
    )
    names = short_names(system.name for system in run.plan.systems)
    with st.container(gap="xsmall"):
        _choose_filters(view, listings, names)
        if asked:
            link("Questions", "Back to the question", run=run.id, question=asked.id, repeat=view.repeat)
        else:
            offer_explanation(run)
    listed = [each for each in listings.get((view.case, repeat), []) if view.system in ("", each.system)]
    if not listed:
        plain.empty(
            "No memories of this conversation",
            "The system has not ingested it, or could not list its memories.",
        )
        return
    # A column that only repeats the conversation would crowd out the others.
    shown = [each for each in listed if not each.verbatim] or listed[:1]
    remembered = read_remembered(db, run.id, shown)
    not_held = answers_not_held(db, run.id, remembered)
    lost = list({each.id: each for its in not_held.values() for each in its}.values())
    questions = [as_question(asked)] if asked else lost if view.show == "not_held" else None
    selection = select(view, remembered, list(remembered.listed), questions)
    pages = pages_of(remembered, selection, turns_first=bool(asked))
    page = min(max(whole_number(view.page), 1), len(pages))
    lost_by_turn = defaultdict(list)
    for question in [] if asked else lost:
        for source in evidence_of([question]):
            lost_by_turn[source].append(question)
    if remembered.cuts:
        plain.notice(" ".join([*remembered.cuts, LIMITS]), "warning")
    show_clickable(
        "memories",
        "memories",
        view=view,
        asked=asked,
        evidence=evidence_of(questions or ()) | {view.source},
        remembered=remembered,
        selection=selection,
        rows=pages[page - 1] if pages else [],
        page=page,
        pages=len(pages),
        not_held={system: {each.id for each in its} for system, its in not_held.items()},
        lost_by_turn=lost_by_turn,
        names=names,
        colours=system_colours(run.plan.systems),
        marked=_marked,
    )
    plain.caption(" ".join([SUSPICION, *_left_out(run, view, listed, shown, names)]))


def _choose_filters(
    view: MemoriesView, listings: Mapping[tuple[str, int], list[Listed]], names: Mapping[str, str]
) -> None:
    repeats = {str(repeat): f"Repeat {repeat + 1}" for _, repeat in listings}
    cases = {
        case: f"{case} ({flags:,} flagged)"
        if (flags := sum(x.unsupported + x.duplicate for x in its))
        else case
        for (case, repeat), its in listings.items()
        if repeat == whole_number(view.repeat)
    }
    systems = {each.system: names[each.system] for its in listings.values() for each in its}
    focus = ("question", "source")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="filters"):
        view.choose("case", "Conversation", view.case, cases, focus, required=True)
        if len(repeats) > 1:
            view.choose("repeat", "Repeat", view.repeat or "0", repeats, focus, required=True)
        view.choose("system", "System", view.system, systems)
        st.text_input(
            "Search",
            placeholder="Search turns and memories",
            icon=":material/search:",
            label_visibility="collapsed",
            **view.bound("text", view.text, clearing=focus),
        )
    st.segmented_control(
        "Show",
        SHOWS,
        format_func=SHOWS.__getitem__,
        required=True,
        wrap=True,
        label_visibility="collapsed",
        **view.bound("show", view.show, clearing=focus),
    )


def _left_out(
    run: Run, view: MemoriesView, listed: Sequence[Listed], shown: Sequence[Listed], names: Mapping[str, str]
) -> list[str]:
    """Return sentences that say which systems have no column, and why."""
    contenders = [] if view.system else [each.name for each in run.plan.systems if each.role == "contender"]
    reasons = {
        "Not shown, since the memories are the turns word for word": [
            each.system for each in listed if each not in shown
        ],
        "Not shown, for lack of a list of memories": [
            name for name in contenders if all(each.system != name for each in listed)
        ],
    }
    return [f"{reason}: {', '.join(map(names.__getitem__, its))}." for reason, its in reasons.items() if its]


def _marked(text: str, words: Sequence[str]) -> list[str]:
    """Split a text at the given words. Every second piece is one of them, to be highlighted."""
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]} […]"
    wanted = sorted(filter(None, words), key=len, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, wanted))})", text, flags=re.I) if wanted else [text]
