import pytest

from membench.errors import InputError
from membench.reports.compare.leaderboard import leaderboard
from tests.support.runs import CEILING
from tests.support.scorecards import differences_in, document_of, report_of


def run(db, name, rights, **options):
    def result(system, repeat, index):
        return {"right": index % 10 < rights[system]}

    systems = {system: CEILING if system == "oracle" else 0 for system in rights}
    return report_of(db, systems, result=result, spec={"name": name} | options)


def test_what_runs_share_is_ranked_once_and_the_rest_is_told_apart_by_run_name(db):
    reports = [
        run(db, "Monday", {"bm25": 9, "mine": 2, "oracle": 10}),
        run(db, "Friday", {"oracle": 9, "bm25": 9, "mine": 4}),
    ]
    ranked = leaderboard(reports)
    right = {system.name: system.counts.correct for system in ranked.card.systems}
    assert right == {"bm25": 36, "mine [Monday]": 8, "oracle": 40, "mine [Friday]": 16}
    assert ranked.card.headline.winner == "bm25"
    assert differences_in(document_of(ranked)) == []


def test_a_system_under_two_names_does_not_tie_with_itself(db):
    reports = [run(db, "A", {"bm25": 9, "twin": 9}), run(db, "B", {"bm25 (window=1)": 9, "mine": 2})]
    assert leaderboard(reports).card.headline.ranking == ["bm25", "mine"]


def test_an_equal_score_on_other_questions_is_not_the_same_result(db):
    odd, even = (report_of(db, {"a": 0}, result=lambda s, r, i, n=n: {"right": i % 2 == n}) for n in (1, 0))
    assert set(leaderboard([odd, even]).card.headline.ranking) == {
        f"a [{r.card.run.id}]" for r in (odd, even)
    }


def test_a_clean_run_hides_no_leak_of_a_run_with_the_same_scores(db):
    clean, leaky = (
        report_of(db, {"a": 1}, result=lambda s, r, i, n=n: {"leaks": n * (i == 0)}) for n in (0, 1)
    )
    assert [system.leaks for system in leaderboard([clean, leaky]).card.systems] == [0, 1]


def test_runs_with_one_name_are_told_apart_by_id(db):
    reports = [run(db, "Trial", {"mine": right}) for right in (8, 2)]
    assert leaderboard(reports).card.headline.ranking == [f"mine [{each.card.run.id}]" for each in reports]


def test_the_same_results_under_other_conditions_are_still_refused(db):
    with pytest.raises(InputError, match="k differs"):
        leaderboard([run(db, "A", {"bm25": 5}), run(db, "B", {"bm25": 5}, k=3)])
