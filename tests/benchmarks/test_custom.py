from pathlib import Path

import pytest

from membench.benchmarks.custom import TEMPLATE_FORMATS, template
from membench.benchmarks.preview import preview
from membench.errors import InputError
from tests.conftest import ROOT
from tests.support.cli import membench_here
from tests.support.samples import cases_of, opened, turns_of, write_json

ASKED = {"question": "Which dog?", "answer": "Pixel"}


def case_from(*records):
    (case,) = cases_of(opened("custom", write_json("data.jsonl", list(records))))
    return case


def said(case):
    return [(turn["speaker"], turn["role"], turn["text"]) for turn in turns_of(case).values()]


def test_the_three_templates_hold_the_same_data():
    for kind in TEMPLATE_FORMATS:
        Path(f"data.{kind}").write_bytes(template(kind))
    first, *others = (cases_of(opened("custom", f"data.{kind}")) for kind in TEMPLATE_FORMATS)
    assert others == [first, first]
    assert [(question.gold, question.evidence) for question in first[0].questions] == [
        ("Harbour Beans", ("m4",)),
        ("24", ("m1",)),
        ("North Star, Harbour Beans", ("m3", "m4")),
    ]


def test_openai_messages_without_dates_evidence_or_categories():
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Meet Pixel."}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "A greyhound"},
        {"role": "assistant", "content": "A fine dog."},
    ]
    dataset = opened("custom", write_json("data.jsonl", [{"messages": messages}, ASKED]))
    (case,) = cases_of(dataset)
    assert said(case) == [("user", "user", "Meet Pixel."), ("assistant", "assistant", "A fine dog.")]
    assert (case.questions[0].id, case.questions[0].category) == ("conversation#0", "uncategorised")
    assert preview(dataset).notes == [
        "Images and other parts without text left out: 1.",
        "Messages without text left out: 1.",
        "System and tool messages left out: 2.",
        "Sessions without a date, which keep their order: 1.",
        "Questions without evidence, which get no recall: 1.",
    ]


def test_sharegpt_messages():
    talk = [{"from": "human", "value": "Meet Pixel."}, {"from": "gpt", "value": "Hello."}]
    case = case_from({"conversations": talk, "questions": [ASKED]})
    assert said(case) == [("human", "user", "Meet Pixel."), ("gpt", "assistant", "Hello.")]


def test_loose_messages_are_sorted_and_grouped_by_day():
    rows = [
        ("2024-03-02", "SAM", "Third"),
        ("2024-03-01 10:00", "Zoë", "Second"),
        ("2024-03-01", "Sam", "First"),
    ]
    case = case_from(*(dict(zip(("date", "speaker", "text"), row, strict=True)) for row in rows), ASKED)
    assert [len(session["turns"]) for session in case.sessions] == [2, 1]
    assert said(case) == [("Sam", "user", "First"), ("Zoë", "assistant", "Second"), ("SAM", "user", "Third")]


@pytest.mark.parametrize(
    ("answer", "gold"), [(24, "24"), (24.0, "24"), (0, "0"), (2.5, "2.5"), (False, "false")]
)
def test_an_answer_need_not_be_text(answer, gold):
    assert case_from({"text": "Hello"}, ASKED | {"answer": answer}).questions[0].gold == gold


def test_evidence_may_name_a_session_and_a_question_may_have_no_answer():
    sessions = [{"id": "monday", "messages": [{"text": "Meet Pixel."}]}]
    questions = [ASKED | {"evidence": "monday"}, {"question": "Which cat?", "unanswerable": True}]
    dog, cat = case_from({"sessions": sessions, "questions": questions}).questions
    assert (dog.evidence, dog.evidence_sessions, cat.unanswerable) == ((), ("monday",), True)


def test_a_folder_joins_its_files():
    write_json("data/zoe.json", [{"role": "user", "content": "Meet Pixel."}])
    write_json("data/sam.json", [{"role": "user", "content": "I have no dog."}])
    Path("data/questions.csv").write_text(
        "conversation,question,answer\nzoe,Which dog?,Pixel\n", encoding="utf-8"
    )
    dataset = opened("custom", "data")
    assert [(case.id, len(turns_of(case))) for case in cases_of(dataset)] == [("zoe", 1)]
    assert dataset.identity.notes == ("Cases left out for having no questions: 1.",)


@pytest.mark.parametrize(
    ("benchmark", "arguments", "cause"),
    [
        ("custom", {}, "Give yours with --data"),
        ("custom", {"data": "absent.csv"}, "no file or folder at .*absent.csv"),
        ("custom", {"data": "x", "date_order": "sideways"}, "Choose from: auto, day-first"),
        ("custom", {"data": "x", "colour": "red"}, "no option 'colour'"),
        ("custom", {"data": "x", "variant": "s"}, "has no variants"),
        ("beam", {"variant": "2M"}, "Choose from: 100K"),
        ("lokomo", {}, "The benchmarks are: demo, locomo"),
    ],
)
def test_a_bad_request_is_named(benchmark, arguments, cause):
    with pytest.raises(InputError, match=cause):
        opened(benchmark, **arguments)


@pytest.mark.slow
def test_from_template_to_preview_on_the_command_line():
    membench_here("template", "--output", "mine.csv")
    shown = membench_here("preview", "--data", "mine.csv").stdout
    for fact in ("Cases: 2", "Messages: 7", "Dates: 2024-03-04 to 2024-04-02", "update (1), fact (3)"):
        assert fact in shown
    assert "exists already" in membench_here("template", "--output", "mine.csv", expect=2).stderr
    assert "perltqa" in membench_here("benchmarks").stdout


@pytest.mark.parametrize("kind", TEMPLATE_FORMATS)
def test_the_manuals_examples_load(kind):
    page = (ROOT / "docs/your-own-data.md").read_text(encoding="utf-8")
    Path(f"data.{kind}").write_text(page.partition(f"```{kind}\n")[2].partition("```")[0], encoding="utf-8")
    (case,) = cases_of(opened("custom", f"data.{kind}"))
    assert (case.id, len(turns_of(case)), case.questions[0].gold) == ("zoe", 1, "24")
