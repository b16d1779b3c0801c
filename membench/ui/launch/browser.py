"""Previews a data set's contents before anything is spent on it."""

import streamlit as st

from membench.benchmarks.preview import Preview
from membench.ui import plain
from membench.ui.launch.datasets import OpenedData

_TURNS_SHOWN = 300


def show_understood(understood: Preview) -> None:
    plain.show("understood", understood=understood)


@st.dialog("Conversations", width="large")
def browse(opened: OpenedData) -> None:
    left, right = st.columns(2)
    case = opened.dataset.case(left.selectbox("Conversation", opened.cases))
    labels = [f"{each['id']} · {(each['date'] or 'undated')[:10]}" for each in case.sessions]
    number = right.selectbox(
        "Session", range(len(labels)), format_func=labels.__getitem__, key=f"session:{case.id}"
    )
    turns = [] if number is None else case.sessions[number]["turns"]
    here = {turn["id"] for turn in turns}
    plain.show(
        "conversation",
        turns=turns[:_TURNS_SHOWN],
        more=max(len(turns) - _TURNS_SHOWN, 0),
        evidence={turn for question in case.questions for turn in question.evidence},
        questions=sorted(case.questions, key=lambda question: here.isdisjoint(question.evidence))[
            :_TURNS_SHOWN
        ],
        asked=len(case.questions),
        notes=opened.dataset.identity.notes,
    )
