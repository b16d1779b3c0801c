import json
import re

import pytest

from membench.adapters.support.embeddings import LOCAL_MODEL, MULTILINGUAL_MODEL
from membench.drafting.logs.redacting import Redactor
from membench.drafting.planting.weaving import Planter
from membench.drafting.planting.wording import PLANTED_LANGUAGES, wording
from membench.engine.case.quotes import FEWEST_WORDS, LONG_WORDS
from membench.engine.planning.plan import plan_run
from membench.engine.planning.reuse import is_same_system
from membench.errors import InputError
from membench.records import Query
from membench.scoring.languages import language_of
from membench.scoring.text import length_in_words, lexical_match, token_f1, words_of
from membench.settings import load_settings
from membench.spec import RunSpec
from membench.store.people import people_file
from membench.store.tables import Run
from tests.drafting.test_planting import history, turns_of
from tests.support.adapters import Record, opened, session
from tests.support.drafts import draft_here
from tests.support.engine import card_of, run_here
from tests.support.pages import open_app

SAID = {
    "en": "I want to know where the parcel is.",
    "es": "Mi pedido todavía no ha llegado y necesito ayuda.",
    "de": "Meine Bestellung ist immer noch nicht angekommen.",
    "fr": "Ma commande n'est toujours pas arrivée chez moi.",
    "pt": "Meu pedido ainda não chegou e preciso de ajuda.",
    "zh": "我的订单还没有送到。",
    "ja": "注文した商品がまだ届きません。",
    "it": "Il mio ordine non è ancora arrivato e ho bisogno di aiuto.",
    "hi": "मेरा ऑर्डर अभी तक नहीं आया है।",
    None: "ok 123",
}


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def logs_in(tmp_path, *codes):
    rows = [{"user_id": f"{code}@mail.example", "role": "user", "text": SAID[code]} for code in codes]
    (tmp_path / "logs.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return tmp_path / "logs.jsonl"


def asked_in(draft):
    asked = {}
    for row in rows_of(draft.path):
        if "question" in row:
            asked.setdefault(row["conversation_id"], []).append(row["question"])
    return {person: language_of(questions) for person, questions in asked.items()}


@pytest.mark.parametrize("code", SAID)
def test_one_sentence_tells_the_language(code):
    assert language_of([SAID[code]]) == code


@pytest.mark.parametrize("speakers", [("user", "assistant"), ("Ana", "Bot")])
@pytest.mark.parametrize("code", PLANTED_LANGUAGES[1:])
def test_planted_facts_are_in_the_language_and_each_answer_stands_once(code, speakers):
    woven, questions = Planter(0).plant(history(text=SAID[code], speakers=speakers), 120, code)
    turns = turns_of(woven)
    asked = [question.text for question in questions]
    assert len(set(asked)) == 120
    assert language_of(asked) == code
    assert not re.search(r"[{}\[\]|]|  ", " ".join([*asked, *(turn["text"] for turn in turns)]))
    for question in questions:
        if question.category not in ("dated", "unanswerable"):
            holders = [turn["id"] for turn in turns if lexical_match(question.answer, turn["text"])]
            assert holders == [question.evidence[-1].id]


@pytest.mark.parametrize("code", PLANTED_LANGUAGES)
def test_text_that_people_share_is_too_short_to_pass_for_a_leak(code):
    words = wording(code)
    matters = [topic["matter"] for topic in words["topics"]] + [event[2] for event in words["events"]]
    remarks = [text.format(matter=each) for text in words["prompts"] + words["echoes"] for each in matters]
    assert max(length_in_words(words_of(text)) for text in remarks) < LONG_WORDS
    assert max(length_in_words(words_of(text)) for text in words["replies"]) < FEWEST_WORDS


def test_each_person_gets_their_own_language_and_only_the_home_folder_knows_who_they_are(tmp_path, home):
    draft = draft_here(logs_in(tmp_path, "es", "en", "ja", "it"), plant=6)
    assert asked_in(draft) == {"person-1": "es", "person-2": "en", "person-3": "ja"}
    assert "Spanish, English and Japanese templates" in draft.notes[0]
    assert any("Nothing was planted for 1 person writing in Italian" in each for each in draft.warnings)
    assert b"mail.example" not in draft.path.read_bytes()
    assert json.loads(people_file(home, draft.notes).read_bytes())["person-3"] == "ja@mail.example"


def test_somebody_who_says_little_gets_the_others_language(tmp_path):
    draft = draft_here(logs_in(tmp_path, "de", None), plant=6, redact=False)
    assert asked_in(draft) == {"de@mail.example": "de", "None@mail.example": "de"}


def test_another_language_is_refused_with_a_way_forward(tmp_path):
    with pytest.raises(InputError, match=r"in Hindi\..*--model"):
        draft_here(logs_in(tmp_path, "hi"))


@pytest.mark.parametrize(("code", "model"), [("en", LOCAL_MODEL), ("es", MULTILINGUAL_MODEL)])
def test_the_default_embedder_follows_the_data(tmp_path, code, model):
    data = str(draft_here(logs_in(tmp_path, code), plant=2).path)
    adapters = ["dense", f"hybrid:embedding_model={LOCAL_MODEL}", "bm25"]
    plan = plan_run(RunSpec(benchmark="custom", data=data, adapters=adapters), load_settings()).plan
    assert [system.options.get("embedding_model") for system in plan.systems] == [model, LOCAL_MODEL, None]
    assert (MULTILINGUAL_MODEL in plan.command) == (code == "es")


def test_a_stored_run_keeps_the_english_embedder(tmp_path):
    spec = RunSpec(
        benchmark="custom", data=str(draft_here(logs_in(tmp_path, "es"), plant=2).path), adapters=["dense"]
    )
    english = plan_run(spec.changed(adapters=[f"dense:embedding_model={LOCAL_MODEL}"]), load_settings()).plan
    resumed = plan_run(spec, load_settings(), earlier=Run(plan_json=english.model_dump(mode="json")))
    assert is_same_system(english.systems[0], resumed.systems["dense"])


def test_keyword_search_says_which_words_it_cannot_stem():
    record = Record()
    with opened("bm25", record=record) as bm25:
        bm25.load_sessions([session(1, None, "Ada: Я переїхала до Києва разом зі своїм собакою.")])
    assert "does not stem Ukrainian" in record.warnings[0]


def test_chinese_logs_get_chinese_facts(shared):
    draft = draft_here(shared / "cases/languages/chinese-log.jsonl", plant=1)
    assert asked_in(draft) == {"person-1": "zh"}


def test_redaction_keeps_the_words_around_a_secret(shared):
    redact = Redactor()
    lines = [redact(row["text"]) for row in rows_of(shared / "cases/languages/redact.jsonl")]
    assert lines[4:6] == ["我的电话是[phone 1]请回电", "请把发票寄到我的邮箱email1@example.com谢谢你的帮助"]
    assert not re.search(r"\d\d", "".join(lines))


def test_f1_keeps_signs_and_reads_every_script(shared):
    def scores(folder, questions):
        answers = {row["question_id"]: row["hypothesis"] for row in rows_of(folder / "f1-answers.jsonl")}
        return {each["id"]: round(token_f1(answers[each["id"]], each["answer"]), 2) for each in questions}

    folder = shared / "cases/scoring"
    [[case]] = json.loads((folder / "f1.json").read_bytes()).values()
    right = {"zh": 0.77, "ja": 1, "grade": 1, "neg": 0, "dec": 0, "curly": 1, "control": 1}
    assert scores(folder, case["questions"]) == right
    folder = shared / "cases/languages"
    found = scores(folder, rows_of(folder / "f1-data.jsonl")[1:])
    assert min(found.values()) > 0
    assert [name for name in found if found[name] == 1] == ["q0", "q3", "q4", "q6"]


def test_lexical_match_takes_only_the_same_number(shared):
    [cases] = json.loads((shared / "cases/scoring/lexical.json").read_bytes()).values()
    found = [
        each["id"]
        for each in cases
        if lexical_match(each["questions"][0]["answer"], each["messages"][0]["text"])
    ]
    assert found == ["thousands"]


def test_keyword_search_finds_inflected_words(shared):
    rows, missed = rows_of(shared / "cases/languages/bm25-inflection.jsonl"), []
    for said, asked in zip(rows[::2], rows[1::2], strict=True):
        with opened("bm25") as bm25:
            bm25.load_sessions([session(1, None, f"user: {said['text']}")])
            missed += [] if bm25.search(Query(asked["question"])) else [asked["category"]]
    assert missed == []


@pytest.mark.slow
@pytest.mark.parametrize("code", ["zh", "en"])
def test_a_short_restatement_is_no_leak(shared, code):
    folder = shared / "cases/languages"
    run = run_here(f"{folder}/restating.py:Restating", benchmark="custom", data=f"{folder}/leak-{code}.jsonl")
    assert card_of(run).systems[0].leaks == 0


@pytest.mark.slow
def test_the_questions_page_says_who_is_who(tmp_path):
    run = run_here("bm25", benchmark="custom", data=str(draft_here(logs_in(tmp_path, "es"), plant=2).path))
    [table] = open_app("Questions", run=run.id).dataframe
    assert table.value.to_numpy().tolist() == [["person-1", "es@mail.example"]]
    assert "mail.example" not in card_of(run).model_dump_json()
