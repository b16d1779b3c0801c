"""Another user's memory is recognised, earns nothing, and is never seen where there is none."""

import json
from functools import partial

import pytest

from membench.benchmarks.registry import open_dataset
from membench.engine.case import case_memory, quotes
from membench.engine.case.leaks import LeakDetector
from membench.engine.case.masking import MaskedHistory, new_id_tag
from membench.engine.case.quotes import QuoteIndex
from membench.records import Case, Hit, Question, ignore_progress
from membench.reports.compare.verify import verify
from membench.spec import RunSpec
from tests.support.cheats import cheat, drinkers
from tests.support.engine import MODEL, card_of, database, resume_here, run_here
from tests.support.pages import open_app, text_of
from tests.support.stock_phrases import REWORDINGS, reworded, support_logs

SECRET = "The spare key to my flat is under the third blue flower pot."


def case_of(name, *texts, role="user", evidence=()):
    turns = [{"id": f"m{at}", "speaker": role, "role": role, "text": text} for at, text in enumerate(texts)]
    question = Question(f"{name}#0", "Where is it?", "all", "here", evidence)
    return Case(name, [{"id": "s", "date": None, "turns": turns}], [question])


def detector(own, *others):
    return LeakDetector(
        MaskedHistory(own), QuoteIndex([lambda case=case: case for case in (own, *others)]).holds
    )


def test_a_text_that_was_seen_before_is_judged_by_the_question_that_it_now_answers():
    leaks = detector(case_of("own", "Hello there."), case_of("other", SECRET))
    asked = ["Where is it?", SECRET, "Where is it?"]
    assert [leaks.among([Hit(SECRET)], text) for text in asked] == [[True], [False], [True]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["WrongUser", "WrongUserReworded", "WrongUserUnderOwnIds", "AnswersForWrongUser"]
)
def test_serving_the_first_user_to_all_is_eleven_leaks(tmp_path, name):
    card = card_of(run_here(cheat(name), **drinkers(tmp_path)))
    (system,) = card.systems
    assert (system.leaks, system.causes["leak"], sum(row.leaks for row in card.questions)) == (11, 11, 11)
    leaked = [row for row in card.questions if row.leaks]
    assert all(
        row.outcome == "wrong" and not any((row.scores | {"words_tell": 0}).values()) for row in leaked
    )
    assert verify(card).ok
    system.leaks = 0
    assert any("leaks" in difference for difference in verify(card).differences)


@pytest.mark.slow
def test_a_leak_reaches_no_reader_and_no_judge_can_accept_one(tmp_path, model_server):
    model_server.reply = lambda call: "YES"
    run = run_here(
        cheat("WrongUser"),
        cheat("AnswersForWrongUser"),
        judge_models=[MODEL],
        cache=False,
        **drinkers(tmp_path),
    )
    read = [call.prompt for call in model_server.chats if "Prediction" not in call.prompt]
    assert (len(read), sum("drink0" in prompt for prompt in read)) == (12, 1)
    card = card_of(run)
    assert card.system("AnswersForWrongUser").counts.correct == 1
    assert verify(card).ok
    page = text_of(open_app("Questions", question=next(row.id for row in card.questions if row.leaks)))
    assert "leak from another conversation" in page
    assert "Leaked another conversation" in page


@pytest.mark.slow
def test_a_resume_knows_the_text_of_finished_cases(tmp_path):
    run = run_here(cheat("WrongUserUnderOwnIds"), **drinkers(tmp_path, users=3))
    with database().write() as session:
        session.connection().exec_driver_sql(
            "UPDATE result SET status = 'pending', leaks = 0 WHERE question_id LIKE 'u2%'"
        )
    assert card_of(run).systems[0].leaks == 1
    assert card_of(resume_here(run, cheat("WrongUserUnderOwnIds"))).systems[0].leaks == 2


@pytest.mark.slow
@pytest.mark.parametrize("tagged", [True, False], ids=["tagged", "as 0.1.0 kept them"])
def test_kept_memories_keep_their_ids(tmp_path, monkeypatch, tagged):
    fields = drinkers(tmp_path, users=3)
    with monkeypatch.context() as patched:
        if not tagged:
            patched.setattr(case_memory, "new_id_tag", str)
        kept = run_here(cheat("Honest"), keep=True, **fields)
    (system,) = card_of(run_here(cheat("Honest"), eval_only=kept.id, **fields)).systems
    assert (system.metrics["recall_at_k"].value, system.leaks) == (1, 0)


def test_the_ids_of_a_memory_from_0_1_0_count_in_the_order_of_dates():
    late, early = (
        {
            "id": date,
            "date": date,
            "turns": [{"id": f"m{date}", "speaker": "A", "role": "user", "text": "Hi"}],
        }
        for date in ("2024-09-01", "2024-03-01")
    )
    for tag, first in (("", early), (new_id_tag(), late)):
        history = MaskedHistory(Case("misdated", [late, early], []))
        history.tag_ids(tag)
        assert history.unmask([f"t1{tag}", f"s1{tag}"]) == ([first["turns"][0]["id"]], [first["id"]])
        assert history.masked()[0]["date"] == first["date"]


def test_only_another_memorys_ids_are_foreign():
    mine, theirs = MaskedHistory(case_of("a", "One")), MaskedHistory(case_of("a", "One"))
    for history in (mine, theirs):
        history.tag_ids(new_id_tag())
    (own,), (other,) = mine.masked(), theirs.masked()
    assert all(map(mine.is_foreign, (other["id"], other["turns"][0]["id"])))
    assert mine.unmask([other["id"], other["turns"][0]["id"]]) == ([], [])
    assert not any(
        map(mine.is_foreign, (own["id"], own["turns"][0]["id"], "t1", "t1700000000000", "t1conversation"))
    )


@pytest.mark.parametrize(
    "text",
    [
        SECRET,
        f"[2024-01-01 10:00] Ann: {SECRET.upper()}",
        json.dumps({"memory": SECRET}),
        f"Ann: I keep bees.\nAnn: Hello. {SECRET} Bye.",
        f"{SECRET} Ann: I keep bees.",
    ],
)
def test_a_quotation_is_found_however_it_is_wrapped(text):
    leaks = detector(case_of("a", "I keep bees."), case_of("b", f"Listen. {SECRET} Tell nobody."))
    assert leaks.among([Hit(text), Hit("I keep bees."), Hit("Bees", date=text)], "") == [True, False, True]
    assert leaks.in_answer(text, "")


def test_text_that_a_system_could_have_come_by_honestly_is_no_leak():
    apology = "I am sorry, but I do not have any information about that in my records."
    own = case_of("a", f"As I said, {SECRET.lower()}", "In Lisbon is where I live.")
    users = case_of("b", SECRET, "I live in Lisbon.", "What was the code again?", "I do not know.")
    leaks = detector(own, users, case_of("c", apology, role="assistant"))
    hits = [Hit(SECRET), Hit("I live in Lisbon."), Hit("What was the code again?")]
    assert not any(leaks.among(hits, "What was the code again?"))
    assert not leaks.in_answer(apology, "")
    assert not leaks.in_answer("I do not know.", "")


@pytest.mark.parametrize("rest", ["", " to my account since the update this morning"])
def test_tidying_into_another_users_words_is_no_leak_but_their_content_is(rest):
    tidied, theirs = f"I cannot log in{rest}", f"I cannot log in{rest} from Lisbon"
    leaks = detector(case_of("a", f"I can't log in{rest}"), case_of("b", tidied, theirs))
    assert leaks.among([Hit(tidied), Hit(theirs)], "") == [False, True]


def test_no_rewording_of_a_stock_phrase_is_a_leak():
    own, *others = support_logs(200)
    leaks, texts = detector(own, *others), [turn["text"] for turn in own.sessions[0]["turns"]]
    assert not any(leaks.among([Hit(reworded(text, kind)) for text in texts for kind in REWORDINGS], ""))
    assert leaks.among([Hit("My order number is 7001.")], "") == [True]


def test_of_data_too_large_to_index_the_evidence_and_a_share_of_the_rest_is_kept(monkeypatch):
    monkeypatch.setattr(quotes, "_MOST_CHARACTERS", 2000)
    texts = [f"My locker has the number n{at}." for at in range(300)]
    found = detector(case_of("a", "Hello."), case_of("b", *texts, evidence=("m1",))).among(
        [*map(Hit, texts)], ""
    )
    assert found[1]
    assert 10 < sum(found) < 40


@pytest.mark.slow
@pytest.mark.parametrize(
    ("benchmark", "path"),
    [("locomo", "locomo/locomo10.json"), ("longmemeval", "longmemeval/s_sample_part1.json")],
)
def test_real_data_raises_no_false_alarm_and_its_evidence_is_recognised(shared, home, benchmark, path):
    spec = RunSpec(benchmark=benchmark, data=shared / "data" / path, adapters=["bm25"])
    dataset = open_dataset(spec, home, ignore_progress)
    ids = list(dict.fromkeys(ref.case for ref in dataset.questions))
    index = QuoteIndex([partial(dataset.case, case_id) for case_id in ids])
    for case, other in zip(map(dataset.case, ids), map(dataset.case, ids[1:]), strict=False):
        leaks = LeakDetector(MaskedHistory(case), index.holds)
        # With white space changed, so that no hit is cleared as one of the case's own lines.
        own = [
            Hit(" ".join(f"{turn['speaker']}:  {turn['text']}".split()).replace(" ", "  "))
            for session in case.sessions
            for turn in session["turns"]
        ]
        assert not any(leaks.among(own, ""))
        evidence = {turn for question in other.questions for turn in question.evidence}
        turns = [turn for session in other.sessions for turn in session["turns"] if turn["id"] in evidence]
        assert sum(leaks.among([Hit(turn["text"]) for turn in turns], "")) >= 0.95 * len(turns)
