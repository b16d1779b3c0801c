import re
from itertools import count

import pytest

from membench.engine.judging.report_card import load_probes
from membench.errors import InputError, MembenchError
from membench.jobs.context import JobContext
from membench.records import Question
from membench.scoring.judge_probes import generate_probes
from membench.scoring.text import lexical_match
from membench.spec import JudgeSpec
from membench.store.report_cards import cards_of, list_cards
from tests.support.judging import coin_flips, demo_questions, field, report_card_here, write_lines
from tests.support.model_server import Raw

JUDGE = JudgeSpec(models=("gpt-4o-mini",))


def faithful(call):
    """Knows the facts of `probes`, and nothing of how probes are made."""
    return "YES" if lexical_match(field(call, "Gold answer"), field(call, "Prediction")) else "NO"


@pytest.fixture
def probes():
    rows = [
        {
            "question": f"Who is number {n}?",
            "gold": f"name{n}",
            "prediction": f"name{n + step}",
            "correct": label,
        }
        for n in range(20)
        for step, label in ((0, True), (1, "false"))
    ]
    return write_lines("probes.jsonl", rows)


@pytest.fixture
def card_of(db, model_server):
    def run(reply, **options):
        model_server.reply = reply
        return report_card_here(JUDGE, **{"limit": 20} | options)

    return run


def test_a_judge_that_always_says_yes_fails_on_generated_probes(card_of, model_server):
    steps = []
    card = card_of(
        lambda call: "YES", job=JobContext(lambda kind, step: kind == "progress" and steps.append(step))
    )
    assert (card.result, card.false_acceptance.value, card.false_rejection.value) == ("fail", 1, 0)
    assert [kind.kind for kind in card.kinds] == ["gold", "reworded", "wrong", "vague", "padded"]
    assert card.probes == "product-generated from 20 gold answers of demo"
    assert card.calls == len(model_server.chats) == steps[-1][1] == steps[-1][2]
    assert card.cost_usd > 0
    assert {example.reply for example in card.examples} == {"YES"}


@pytest.mark.parametrize("reply", [lambda call: "NO", coin_flips()], ids=["always no", "coin"])
def test_judges_that_ignore_the_answer_fail(card_of, reply):
    assert card_of(reply, limit=10).result == "fail"


@pytest.mark.slow
def test_a_judge_that_only_looks_for_the_gold_is_caught_by_padding(card_of):
    rates = {kind.kind: kind.value for kind in card_of(faithful).kinds}
    assert rates["padded"] > 0.1
    assert rates["gold"] == rates["vague"] == 0


def test_a_faithful_judge_passes_and_the_newest_card_counts(db, card_of, probes):
    card = card_of(faithful, probes=probes)
    assert (card.result, card.false_acceptance.n, card.false_acceptance.low) == ("pass", 20, 0)
    assert card.false_acceptance.high == pytest.approx(0.161, abs=1e-3)
    card_of(lambda call: "YES", probes=probes, limit=2)
    assert [row.card["result"] for row in list_cards(db)] == ["fail", "pass"]
    assert cards_of(db, JUDGE) == list_cards(db)
    assert cards_of(db, JudgeSpec(models=JUDGE.models, style="lenient")) == []


@pytest.mark.parametrize(
    ("bad", "reply", "result"), [(2, "YES", "pass"), (3, "YES", "fail"), (3, "Hmm", "inconclusive")]
)
def test_ten_percent_is_the_limit_and_silence_earns_no_pass(card_of, probes, bad, reply, result):
    wrong_seen = count()

    def judge(call):
        errs = "verdict alone" in call.prompt or (faithful(call) == "NO" and next(wrong_seen) < bad)
        return reply if errs else faithful(call)

    card = card_of(judge, probes=probes)
    assert card.result == result
    assert card.false_acceptance.mistakes + card.false_acceptance.unreadable == bad


def test_a_handful_of_probes_earns_no_pass(card_of, probes):
    assert card_of(faithful, probes=probes, limit=3).result == "inconclusive"


def test_a_halt_stores_no_card(db, card_of):
    refusal = Raw(429, {"error": {"message": "No credit", "code": "insufficient_quota"}})
    with pytest.raises(MembenchError, match="not finished"):
        card_of(lambda call: refusal)
    assert list_cards(db) == []


def test_a_benchmark_graded_by_rubric_is_refused(card_of):
    with pytest.raises(InputError, match="no probes can be made"):
        card_of(faithful, benchmark="beam")


@pytest.mark.parametrize("name", ["specific", "vague"])
def test_the_audits_wrong_answers_are_joined_by_right_ones(shared, name):
    drawn, source = load_probes(shared / f"data/audit/locomo_judged_wrong_{name}.json", 30, 0)
    assert [sum(probe.right == side for probe in drawn) for side in (False, True)] == [30, 60]
    assert "30 of the 1,540" in source
    assert "product-generated right answers" in source


def test_the_audits_real_answers_are_not_taken_for_wrong_ones(shared):
    with pytest.raises(InputError, match="does not say whether"):
        load_probes(shared / "data/audit/locomo_judged_fullcontext_gpt-4o-mini_short.json", 30, 0)


def test_a_probe_needs_a_plain_label():
    path = write_lines(
        "p.jsonl", [{"question": "Who?", "gold": "Ana", "prediction": "Bo", "correct": "maybe"}]
    )
    with pytest.raises(InputError, match=r"line 1.*expected true or false"):
        load_probes(path, 10, 0)


@pytest.mark.parametrize("seed", range(5))
def test_probes_are_seeded_and_no_planted_answer_holds_the_gold(seed):
    questions = [question for question in demo_questions() if not question.unanswerable]
    made = generate_probes(questions, 100, seed)
    assert made == generate_probes(questions, 100, seed) != generate_probes(questions, 100, seed + 1)
    for probe in made:
        if probe.kind in {"wrong", "vague"}:
            assert not lexical_match(probe.question.gold, probe.prediction), probe


@pytest.mark.parametrize(
    ("text", "gold", "reworded", "wrong"),
    [
        ("When did Ana move?", "7 May 2023", "May 7, 2023", r"7 (?!April|May|June)\w+ 2023"),
        ("How many cats has Ana?", "three", "3", r"9|1[0-4]"),
        ("Does Ana ski?", "Likely no, she hates snow", "Likely no, she hates snow", "Yes"),
    ],
)
def test_near_misses(text, gold, reworded, wrong):
    made = {probe.kind: probe.prediction for probe in generate_probes([Question("q", text, "c", gold)], 1, 0)}
    assert reworded in made["reworded"]
    assert re.fullmatch(wrong, made["wrong"])


def test_a_borrowed_wrong_answer_is_on_the_topic_but_not_from_the_same_question_reworded():
    golds = {
        "Which instrument does Ana play?": "The cello",
        "Which instrument does Ana play now?": "A violoncello",
        "Which instrument did Bo sell last year?": "A tuba",
        "Which country is Bo moving to?": "Norway",
        "Why did Ana move?": "For work",
    }
    made = generate_probes([Question(text, text, "c", gold) for text, gold in golds.items()], 5, 0)
    wrong = {probe.question.gold: probe.prediction for probe in made if probe.kind == "wrong"}
    assert wrong["The cello"] == "A tuba"


def test_no_amount_or_time_is_borrowed_since_it_may_be_the_same_one():
    golds = {
        "How many times has Ana moved?": "twice",
        "How many times did Bo win a prize?": "two times",
        "When did Ana move?": "yesterday",
        "When did Bo last win a prize?": "a day ago",
    }
    made = generate_probes([Question(text, text, "c", gold) for text, gold in golds.items()], 4, 0)
    assert [probe.question.gold for probe in made if probe.kind == "wrong"] == ["two times"]
