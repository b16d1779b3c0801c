import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from membench.errors import InputError
from membench.reports.scorecard import Report
from membench.ui.questions.grid import Grid
from membench.ui.questions.view import View
from tests.support.runs import CEILING, FLOOR, store_run

# One letter a question: correct, wrong, error or unjudged.
_RESULTS = {
    "c": {"right": True},
    "w": {"right": False},
    "e": {"status": "error", "error": "Down.", "error_phase": "search"},
    "u": {"verdict": "unjudged"},
}


def report(db, **outcomes):
    systems = {name: {"floor": FLOOR, "ceiling": CEILING}.get(name, 0.5) for name in outcomes}
    run = store_run(
        db,
        systems,
        questions=len(next(iter(outcomes.values()))),
        result=lambda system, _, index: _RESULTS[outcomes[system][index]],
    )
    return Report.of_run(db, run)


def listed(grid, **view):
    return grid.select(View(**view)).tolist()


@pytest.mark.parametrize(
    ("view", "rows"),
    [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"show": "failed"}, [1, 2, 3, 4, 5]),
        ({"show": "failed", "system": "a"}, [2, 3, 5]),
        ({"show": "failed", "system": "floor"}, [0, 1, 2, 3, 4, 5]),
        ({"show": "disagree"}, [1, 2]),
        ({"show": "all_failed"}, [3, 5]),
        ({"show": "pair"}, [1]),
        ({"show": "pair", "right": "b", "wrong": "a"}, [2]),
        ({"show": "pair", "right": "ceiling", "wrong": "b"}, [1, 3, 5]),
        ({"cause": "infrastructure"}, [4, 5]),
        ({"cause": "infrastructure", "system": "a"}, [5]),
        ({"cause": "no such cause"}, []),
        ({"show": "failed", "category": "temporal"}, [1, 5]),
        ({"case": "case-2"}, [2]),
    ],
)
def test_filters_ignore_controls_and_never_take_an_error_for_a_wrong_answer(db, view, rows):
    grid = Grid.of(report(db, floor="wwwwww", a="ccwwcu", b="cwcwew", ceiling="cccccc"))
    assert [column.name for column in grid.columns] == ["a", "b", "floor", "ceiling"]
    assert listed(grid, **view) == rows


@pytest.mark.slow
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.text("cweu", min_size=1, max_size=8), st.text("cweu", min_size=1, max_size=8))
def test_fixed_and_regressed_cover_the_questions_that_both_runs_settled(db, before, after):
    grid = Grid.of(report(db, a=after), report(db, a=before))
    changes = list(map("".join, zip(before, after, strict=False)))
    assert listed(grid, show="fixed") == [row for row, change in enumerate(changes) if change == "wc"]
    assert listed(grid, show="regressed") == [row for row, change in enumerate(changes) if change == "cw"]


def test_runs_without_a_common_system_compare_with_the_only_contender_or_ask(db):
    new = report(db, new="cw")
    assert listed(Grid.of(new, report(db, old="wc", floor="ww")), show="fixed") == [0]
    with pytest.raises(InputError, match="share no system"):
        listed(Grid.of(new, report(db, old="wc", older="wc")), show="fixed")


def test_each_repeat_has_its_own_row(db):
    run = store_run(
        db, questions=3, repeats=2, result=lambda _, repeat, index: {"right": (repeat, index) != (1, 2)}
    )
    grid = Grid.of(Report.of_run(db, run))
    assert listed(grid, show="failed") == [grid.find("q2", 1)] == [5]
    assert (grid.find("q2", 7), grid.find("q9", 0)) == (4, None)
