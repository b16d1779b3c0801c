import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import membench
from membench.errors import InputError
from membench.reports.compare.gate_checks import check_score
from membench.reports.compare.pairing import QuestionScores
from tests.support.runs import FLOOR, store_run
from tests.support.scorecards import LOCOMO_SIZES, Simulation, command, document_of, report_of, saved

pytestmark = pytest.mark.slow
CRASH = {"status": "error", "error": "It broke.", "error_phase": "search"}
NAN = float("nan")


def version(db, wrong=(), changes=None, *, systems=None, questions=200, **options):
    """The id of a run in which `mine` is right but for the questions in `wrong`."""

    def result(_system, _repeat, index):
        return {"right": index not in wrong} | (changes or {}).get(index, {})

    return store_run(db, systems or {"mine": 1}, questions=questions, cases=50, result=result, **options).id


def at(indexes, change):
    return dict.fromkeys(indexes, change)


@pytest.mark.parametrize(
    ("before", "after", "margin", "verdict", "words"),
    [
        (range(40), range(40), 2, "pass", "No question got worse."),
        (range(40), range(10), 0, "pass", "15.0 points better"),
        (range(40), range(30, 41), 2, "pass", "rules out a drop of more than 2"),
        (range(40), range(80), 2, "fail", "20.0 points worse"),
        (range(40), range(80), 21, "inconclusive", "times the data"),
        (range(40), range(80), 40, "pass", "rules out"),
        (range(40), range(10, 50), 2, "inconclusive", "conversations) would settle it"),
        (range(200), range(200), 2, "inconclusive", "Neither side got any question right"),
        (range(40), range(44), 2, "inconclusive", "over 100 times"),
    ],
)
def test_the_verdict_follows_the_interval_and_the_margin(db, before, after, margin, verdict, words):
    sides = version(db, before), version(db, after)
    result = membench.gate(*sides, margin=margin)
    assert (result.verdict, bool(result)) == (verdict, verdict == "pass")
    assert words in str(result)
    assert membench.gate(*sides, margin=margin, allow_inconclusive=True).passed == (
        verdict != "fail" and len(before) < 200
    )


@pytest.mark.parametrize("judged", [True, False])
@pytest.mark.parametrize("crashes", [36, 200])
def test_the_candidates_errors_count_as_wrong(db, judged, crashes):
    base, new = version(db, judged=judged), version(db, (), at(range(crashes), CRASH), judged=judged)
    result = membench.gate(base, new, allow_inconclusive=True)
    assert result.verdict == "fail" and f"{crashes / 2:.1f} points worse" in str(result)


def test_a_baseline_that_crashed_hides_no_drop(db):
    new = version(db, range(100, 140))
    assert "hide a drop" in str(membench.gate(version(db, (), at(range(90), CRASH)), new))
    assert not membench.gate(version(db, (), at(range(200), CRASH)), new, allow_inconclusive=True)


def test_only_a_new_leak_fails(db):
    clean, leaky = version(db, [7]), version(db, [7], {7: {"leaks": 1}})
    assert membench.gate(clean, leaky, margin=50).verdict == "fail"
    assert membench.gate(leaky, version(db, [7], {7: {"leaks": 1}})).verdict == "pass"
    assert membench.gate(leaky, version(db, [8], {8: {"leaks": 1}}), margin=50).verdict == "fail"


@pytest.mark.parametrize("outage", [{"verdict": "unjudged"}, CRASH | {"error_phase": "answer"}])
def test_an_outage_is_inconclusive_unless_it_cannot_matter(db, outage):
    whole, holed = version(db), version(db, (), at(range(60), outage))
    assert membench.gate(whole, holed).verdict == membench.gate(holed, whole).verdict == "inconclusive"
    assert membench.gate(whole, holed, allow_inconclusive=True)
    assert membench.gate(whole, version(db, range(100, 180), at(range(5), outage))).verdict == "fail"


@pytest.mark.parametrize("state", ["paused", "cancelled", "interrupted"])
def test_an_unfinished_run_never_passes(db, state):
    whole, part = version(db), version(db, (), at(range(150, 200), {"status": "pending"}), state=state)
    for sides in ((whole, part), (part, whole)):
        assert "is unfinished" in command("gate", *sides, "--allow-inconclusive", expect=1)


def test_a_forged_candidate_is_refused(db):
    base = version(db)
    document = document_of(report_of(db, {"mine": 0.3}, questions=200, cases=50))
    for row in document["questions"]:
        row["outcome"], row["verdicts"][0]["verdict"] = "correct", "correct"
    assert "fails verification" in command("gate", base, saved(document), expect=2)
    with pytest.raises(InputError, match="fails verification"):
        membench.gate(base, membench.load_scorecard("scorecard.json"))


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        ({"questions": 150}, "question set differs: 200 questions"),
        ({"spec": {"k": 50, "name": "wider"}}, "k differs: 10 in main; 50 in wider"),
        ({"judged": False}, "judge differs"),
        ({"systems": {"renamed": 1}}, "has no system mine, only renamed"),
        ({"systems": {"mine": {"exempt": True}}}, "exempt from k"),
    ],
)
def test_unmatched_conditions_exit_2(db, candidate, words):
    assert words in command("gate", version(db, spec={"name": "main"}), version(db, **candidate), expect=2)


def test_a_baseline_that_went_by_ids_is_refused(db):
    old = version(db, judged=False, by_content=False)
    assert "Found" in command("gate", old, version(db, judged=False), expect=2)


def test_every_contender_of_the_baseline_is_needed_unless_one_is_named(db):
    base = version(db, systems={"mine": 1, "other": 1, "floor": FLOOR})
    new = version(db, systems={"mine": 1, "extra": 1})
    assert "no system other" in command("gate", base, new, expect=2)
    assert "Not gated: extra." in command("gate", base, new, "--system", "mine")


def test_limits(db):
    base, new = version(db), version(db)  # $0.20 for 1,000 questions, about 400 tokens and 40 ms.
    for name, low, high in (
        ("max_cost", 0.19, 0.2),
        ("max_context_tokens", 399, 410),
        ("max_latency", 0.02, 1),
    ):
        assert [membench.gate(base, new, **{name: each}).verdict for each in (low, high)] == ["fail", "pass"]
    hidden = version(db, systems={"mine": {"remote": True}})
    for limit, verdict in ((0.19, "fail"), (0.2, "pass")):
        result = membench.gate(base, hidden, max_cost=limit)
        assert result.verdict == verdict and "metered cost of 1,000 questions is $0.20" in str(result)
        assert "Not counted" in str(result)
    with db.write() as session:
        session.connection().exec_driver_sql(
            "UPDATE usage SET unpriced_calls = 1 WHERE run_id = ?", (hidden,)
        )
    result = membench.gate(base, hidden, max_cost=100, allow_inconclusive=True)
    assert result.verdict == "inconclusive" and not result and "is unknown" in str(result)
    assert "at least $0.20" in str(membench.gate(base, hidden, max_cost=0.1))


def test_a_cost_limit_never_passes_answers_that_were_made_elsewhere(db):
    sides = version(db, kind="answers"), version(db, kind="answers")
    assert "is unknown" in str(membench.gate(*sides, max_cost=100))


@pytest.mark.parametrize("bad", [{"margin": NAN}, {"margin": -1}, {"margin": 100}, {"max_cost": NAN}])
def test_a_rule_that_could_never_bite_is_refused(bad):
    with pytest.raises(InputError, match="cannot be"):
        membench.gate("base.json", "new.json", **bad)


def test_the_comment_and_junit_name_sides_and_causes_and_keep_text_as_text(db):
    text = "<img src=x> | @team [a](http://b) \x00\x1b ]]>"
    shape = {"question": lambda _: {"text": text}}
    base = version(db, [199], spec={"name": "main"}, **shape)
    new = version(db, range(1, 40), {0: CRASH | {"error": text}}, spec={"name": "<b>pr</b>"}, **shape)
    printed = command("gate", base, new, "--markdown", "out/c.md", "--junit", "j.xml", expect=1)
    assert "\x1b" not in printed
    comment = Path("out/c.md").read_text(encoding="utf-8")
    assert comment.startswith(r"## membench gate. Fail: \<b\>pr\</b\> against main.")
    assert "| All | 200 | 99.5% | 80.0% | \\-19.5 |" in comment and "| Dates and times | 50 |" in comment
    assert "40 regressed, the first 10" in comment and "1 fixed" in comment and "retrieved" in comment
    assert r"Error: \<img src=x\> \| \@team \[a\](http\://b)" in comment
    suite = ElementTree.parse("j.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "<img src=x>" in suite.find("testcase/failure").text


def test_junit_agrees_with_the_exit_status(db):
    sides = version(db, range(40)), version(db, range(10, 50))
    for flags, status, tag in (([], 1, "failure"), (["--allow-inconclusive"], 0, "skipped")):
        command("gate", *sides, "--junit", "j.xml", *flags, expect=status)
        assert ElementTree.parse("j.xml").find("testsuite/testcase")[0].tag == tag


def test_the_comment_and_junit_name_no_folder_and_warn_of_a_failed_judge(db):
    name = f"mine (path={Path.cwd() / 'index'})"
    sides = (version(db, systems={name: 1}, questions=8, changes={0: CRASH}, check="fail") for _ in "ab")
    command("gate", *sides, "--markdown", "c.md", "--junit", "j.xml")
    for text in (Path(file).read_text(encoding="utf-8") for file in ("c.md", "j.xml")):
        assert "mine (path=index)" in text and str(Path.cwd().parent) not in text.replace("\\", "")
        assert "failed its check" in text


def test_the_order_of_a_files_rows_does_not_matter(db):
    document = document_of(report_of(db, {"mine": 0.5}))
    base = saved(document, "base.json")
    document["questions"].reverse()
    Path("new.json").write_text(json.dumps(document), encoding="utf-8")
    assert "No question got worse" in command("gate", base, "new.json")


def verdict_shares(sizes, *, noise=0.1, drop=0.0, crashes=0.0, margin=2, trials=400):
    """Each run redraws a share `noise` of the answers, and drifts by conversation."""
    simulation, random = Simulation(2, sizes), np.random.default_rng(0)
    size, verdicts = len(simulation.cluster), []
    for _ in range(trials):
        skill = random.uniform(0.4, 0.8, len(sizes))[simulation.cluster]
        drift = random.normal(0, 0.1, (2, len(sizes)))[:, simulation.cluster]
        redrawn = random.random((2, size)) < skill + drift
        right = np.where(random.random((2, size)) < noise, redrawn, random.random(size) < skill)
        right[1] &= random.random(size) >= drop / 0.6
        rows = simulation.rows(right, failed=random.random((2, size)) < crashes)
        sides = (QuestionScores.of(rows, name, "accuracy") for name in ("s0", "s1"))
        verdicts.append(check_score(*sides, margin).verdict)
    return {each: verdicts.count(each) / trials for each in ("pass", "inconclusive", "fail")}


@pytest.mark.parametrize("sizes", [LOCOMO_SIZES, [1] * 500, [10] * 5], ids=["locomo", "singles", "small"])
def test_an_equal_noisy_system_fails_at_most_5_percent_of_the_time(sizes):
    assert verdict_shares(sizes)["fail"] <= 0.05
    assert verdict_shares(sizes, noise=1, crashes=0.05, margin=0)["fail"] <= 0.05


def test_a_drop_past_the_margin_rarely_passes_and_a_large_one_fails():
    assert verdict_shares(LOCOMO_SIZES, drop=0.02)["pass"] <= 0.05
    assert verdict_shares(LOCOMO_SIZES, drop=0.05)["fail"] >= 0.9
