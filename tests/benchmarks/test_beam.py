import json
from collections import Counter
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from membench.benchmarks.beam import ABILITIES, BENCHMARK
from membench.errors import InputError
from tests.support.samples import (
    beam_chat,
    beam_probes,
    cases_of,
    opened,
    turns_of,
    write_beam_10m,
    write_beam_case,
    write_json,
)


def question_on(ability, **changes):
    (case,) = cases_of(opened("beam", write_beam_case("1", **changes)))
    return next(question for question in case.questions if question.category == ability)


def write_parquet(name, chat):
    row = {"conversation_id": "1", "chat": chat, "probing_questions": repr(beam_probes())}
    parquet.write_table(pyarrow.Table.from_pylist([row]), name)
    return name


def test_a_batch_takes_its_date_from_a_message_and_loses_its_residue():
    (case,) = cases_of(opened("beam", write_beam_case("1")))
    assert [session["date"] for session in case.sessions] == ["2024-03-15", "2024-04-02"]
    assert turns_of(case)["0"]["text"] == "My café budget is 400 euros."


def test_every_published_layout_reads_the_same():
    expected = cases_of(opened("beam", write_beam_case("1")))
    flat = [[message for turn in batch["turns"] for message in turn] for batch in beam_chat()]
    plans = [{f"plan-{number}": [batch]} for number, batch in enumerate(beam_chat(), 1)]
    ten = write_beam_10m("clone")
    layouts = {
        ten: "10M",
        ten / "1": "10M",
        ten / "1" / "chat.json": "10M",
        write_parquet("500K-00000-of-00001.parquet", flat): "500K",
        write_parquet("10M-00000-of-00002.parquet", plans): "10M",
    }
    for path, size in layouts.items():
        dataset = opened("beam", path)
        assert (cases_of(dataset), dataset.identity.variant) == (expected, size), path
        assert dataset.identity.differs_from_pin
    assert cases_of(opened("beam", "clone", "10M")) == expected


def test_the_order_of_the_abilities_in_the_file_changes_no_id():
    backwards = write_beam_case("backwards/1", probes=dict(reversed(beam_probes().items())))
    assert cases_of(opened("beam", backwards)) == cases_of(opened("beam", write_beam_case("1")))


def test_the_wrong_size_is_refused():
    with pytest.raises(InputError, match="is BEAM 10M, not 1M"):
        opened("beam", write_beam_10m("clone"), "1M")


def test_the_truncated_chat_is_preferred_as_upstream_does():
    write_json(write_beam_case("1") / "chat_trunecated.json", beam_chat()[:1])
    assert len(opened("beam", "1").case("1").sessions) == 1
    assert len(opened("beam", "1", chat="full").case("1").sessions) == 2


def test_cited_ids_in_every_shape():
    assert question_on("event_ordering").evidence == ("0", "2", "4")
    update = question_on("knowledge_update")
    assert (update.evidence, update.outdated) == (("4",), ("0",))
    assert question_on("abstention").unanswerable


def test_a_citation_of_a_reused_id_earns_no_recall():
    chat = beam_chat()
    chat[1]["turns"][0][1]["id"] = 4
    assert question_on("summarization", chat=chat).evidence == ()


def test_questions_saved_as_code_are_never_run():
    code = "__import__('pathlib').Path('ran').touch()"
    write_json("rows.jsonl", [{"conversation_id": "1", "chat": beam_chat(), "probing_questions": code}])
    with pytest.raises(InputError, match="neither JSON nor a plain Python literal"):
        opened("beam", "rows.jsonl")
    assert not Path("ran").exists()


def test_halves_are_kept_and_each_item_has_its_verdict(judge):
    judge.decide = lambda fields: {"650 euros": 0.5, "budget": 1}[fields["item"]]
    grade = BENCHMARK.rules.grade(question_on("summarization"), "Some euros", judge)
    assert (grade.score, grade.scores) == (0.75, {"rubric_score": 0.75})
    assert grade.items == [("650 euros", 0.5), ("budget", 1)]
    assert not any("{question}" in prompt for prompt in BENCHMARK.rules.judge_prompts.values())


@pytest.mark.parametrize(
    ("answer", "tau_norm"),
    [
        ("1. first budget\n2. oak choice\n3. raised sum", 1),
        ("raised sum\noak choice\nfirst budget", 0),
        ("oak choice\nfirst budget\nraised sum", 2 / 3),
    ],
)
def test_event_ordering_is_scored_by_tau(judge, answer, tau_norm):
    judge.decide = lambda fields: float(fields["item"] in fields["prediction"])
    grade = BENCHMARK.rules.grade(question_on("event_ordering"), answer, judge)
    assert grade.score == grade.scores["rubric_score"] == pytest.approx(tau_norm)


def test_the_real_cases(shared):
    cases = cases_of(opened("beam", shared / "data/beam"))
    assert [case.id for case in cases] == ["1", "5", "15"]
    for case in cases:
        assert Counter(question.category for question in case.questions) == dict.fromkeys(ABILITIES, 2)
        assert all(session["date"] for session in case.sessions)
        assert not any("->->" in turn["text"] for turn in turns_of(case).values())
        assert all(question.evidence or question.unanswerable for question in case.questions)


def test_the_real_10m_questions_load_and_their_missing_chat_is_named(shared):
    real = shared / "data/beam/chats/10M/1"
    probes = json.loads((real / "probing_questions/probing_questions.json").read_bytes())
    assert len(opened("beam", write_beam_case("1", probes=probes)).questions) == 20
    with pytest.raises(InputError, match=r"no file at .*chat\.json"):
        opened("beam", real)
