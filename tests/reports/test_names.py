import pytest
from hypothesis import given
from hypothesis import strategies as st

from membench.reports.names import for_display, short_names
from membench.reports.render.charts.colours import system_colours
from membench.spec import format_options
from tests.support.scorecards import report_of

SHARED = "embedding_model=sentence-transformers/all-MiniLM-L6-v2"
HYBRIDS = [f"hybrid ({SHARED},dense_weight={weight},speaker_weight=0)" for weight in (0, 0.5, 1)]


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (HYBRIDS, ["hybrid (dense_weight=0)", "hybrid (dense_weight=0.5)", "hybrid (dense_weight=1)"]),
        (["hybrid", "hybrid (window=2)", "mine (v2)"], ["hybrid", "hybrid (window=2)", "mine (v2)"]),
        (["a (x=1)", "a (x=1,y=2)"], ["a (y=default)", "a (y=2)"]),
        (["a (x=1,y=1) [Monday]", "a (x=1,y=2) [Friday]"], ["a (y=1) [Monday]", "a (y=2) [Friday]"]),
        ([f"a [{'x' * 20} and {'y' * 20}]"], [f"a [{'x' * 13}…{'y' * 14}]"]),
        ([f"dense ({SHARED})", "dense"], ["dense (embedding_model=all-MiniLM-L6-v2)", "dense"]),
        (
            ["hybrid (neighbour_weight=0,window=1)", "hybrid (neighbour_weight=1,window=2)"],
            ["hybrid (window=1 +1)", "hybrid (window=2 +1)"],
        ),
    ],
)
def test_a_short_name_says_what_differs(names, short):
    assert list(short_names(names).values()) == short


VALUES = st.sampled_from(["0", "default", "a,b", "one/" + "x" * 30, "two/" + "x" * 30])
OPTIONS = st.dictionaries(st.sampled_from(["x", "window", "a_long_option_name"]), VALUES, min_size=1)


@given(st.sets(OPTIONS.map(lambda options: f"a ({format_options(options)})") | st.text(), max_size=8))
def test_different_systems_never_share_a_short_name(names):
    assert len(set(short_names(names).values())) == len(names)


def test_the_displayed_scorecard_is_renamed_throughout_and_keeps_its_colours(db):
    card = report_of(db, dict(zip(HYBRIDS, (0.95, 0.3, 0.2), strict=True))).card
    shown = for_display(card)
    assert shown.headline.winner == "hybrid (dense_weight=0)"
    assert SHARED not in shown.model_dump_json(exclude={"disclosure", "systems"})
    assert list(system_colours(shown.systems).values()) == list(system_colours(card.systems).values())
    assert [system.name for system in card.systems] == HYBRIDS
    assert for_display(shown) is shown


def test_long_stored_names_do_not_crowd_the_finding_out_of_the_verdict(db):
    sentence = for_display(report_of(db, dict.fromkeys(HYBRIDS, 0.5)).card).headline.sentence
    assert sentence.startswith("Too close to call: hybrid (dense_weight=")
