from types import SimpleNamespace

import pytest

from membench.reports.render.sections import system_label


@pytest.mark.parametrize(
    ("name", "labels", "shown"),
    [
        ("hybrid", ["supersedes"], "hybrid (supersedes)"),
        ("hybrid (supersede=true)", ["supersedes"], "hybrid (supersede=true)"),
        ("hybrid (rerank=on,window=2)", ["reranked", "window 2"], "hybrid (rerank=on,window=2)"),
        ("mem0 (infer=false)", ["no extraction"], "mem0 (infer=false; no extraction)"),
    ],
)
def test_a_label_neither_repeats_the_name_nor_adds_a_second_bracket(name, labels, shown):
    system = SimpleNamespace(
        name=name, labels=labels, role="contender", answers_itself=False, left_after=None
    )
    assert system_label(system) == shown
