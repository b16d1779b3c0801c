import csv
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from membench.errors import InputError
from membench.reports.render import markdown
from membench.reports.render.exports import export, export_bytes
from membench.reports.scorecard import Report
from membench.store.reviews import annotate_question
from tests.support.runs import FLOOR
from tests.support.scorecards import document_of, eventful_run, report_of

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = "<script>alert(1)</script> | [x](http://127.0.0.1) **bold** `code`\n# heading"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_markdown_has_every_table_the_stamp_and_the_disclosure(db):
    card = Report.of_run(db, eventful_run(db)).card
    page = MARKDOWN.render(markdown.render(card))
    for text in (
        *("Is the lead real?", "Worst and best case", "Spread over repeats", "Judging passes"),
        *("Known faulty golds", "Cost by phase", "Published figures (not comparable)", "Coverage: partial"),
        *("Several facts (id 1)", "a" * 64, "second-judge", card.disclosure.prompts["reader/short"].sha256),
    ):
        assert text in page


def test_hostile_text_stays_text_in_markdown(db):
    systems = {HOSTILE: {"options": {"x": HOSTILE}, "warnings": [HOSTILE]}, "b": 0.1}
    plan = {"reader_prompts": {"short": "```\n<script>"}, "command": HOSTILE}
    page = MARKDOWN.render(markdown.render(report_of(db, systems, spec={"name": HOSTILE}, plan=plan).card))
    assert "&lt;script&gt;alert(1)&lt;/script&gt; | [x](http://127.0.0.1) **bold** `code` # heading" in page
    assert not any(tag in page for tag in ("<script", "<a ", "<strong>bold", "<code>code", "<h1>heading"))


@given(st.text("a1 .)-+=_*`[]()<>|\\!#&;~:\n", min_size=1))
def test_any_text_reads_the_same_after_escaping(text):
    tokens = MARKDOWN.parse(markdown.escape(text))
    shown = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    assert "".join(child.content for child in shown if child.type == "text") == " ".join(text.split())


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "\r=1", "＝1"])
def test_a_spreadsheet_finds_no_formula(db, text):
    report = report_of(
        db, {text: 1}, questions=1, question=lambda _: {"text": text, "gold": text}, categories=[text]
    )
    (row,) = read_csv(export(report, "csv", Path("rows.csv"))[0])
    assert {row[name] for name in ("system", "category", "question", "gold", "answer")} == {f"'{text}"}


def test_csv_has_a_row_for_every_question_with_the_stamp_and_a_side_file(db):
    run = eventful_run(db)
    annotate_question(db, run.id, "q0", True, 'Look at "this", 北京')
    table, side = export(Report.of_run(db, run), "csv", Path("out/rows.csv"))
    rows = read_csv(table)
    assert len(rows) == 4 * 2 * 40
    assert {row["outcome"] for row in rows} == {"correct", "wrong", "error", "unjudged", "pending"}
    assert {(row["coverage"], row["judge"]) for row in rows} == {("partial", "second-judge")}
    assert (rows[0]["flagged"], rows[0]["note"]) == ("True", 'Look at "this", 北京')
    disclosed = json.loads(side.read_text(encoding="utf-8"))
    assert (disclosed["coverage"], disclosed["disclosure"]["k"]) == ("partial", 10)


def test_hypotheses_are_one_systems_answers_and_nothing_else(db):
    broken = {1: {"status": "error"}, 2: {"answer": ""}}
    report = report_of(
        db, {"a": 1, "floor": FLOOR}, questions=3, result=lambda s, r, index: broken.get(index)
    )
    answers, side = export(report, "hypotheses", Path("answers.jsonl"))
    assert [json.loads(line) for line in answers.read_text(encoding="utf-8").splitlines()] == [
        {"question_id": "q0", "hypothesis": "value 0"},
        {"question_id": "q2", "hypothesis": ""},
    ]
    assert side.name == "answers.jsonl.disclosure.json"


@pytest.mark.parametrize(
    ("run", "kind", "choice", "cause"),
    [
        ({}, "hypotheses", {}, "Choose with --system: alpha, beta"),
        ({}, "hypotheses", {"system": "gamma"}, "no system 'gamma'"),
        ({}, "hypotheses", {"system": "beta", "repeat": 1}, "no repeat 1"),
        ({"judged": False}, "hypotheses", {"system": "beta"}, "no answers to export"),
        ({}, "csv", {"system": "beta"}, "other formats hold every system"),
        ({}, "pdf", {}, "no format 'pdf'"),
    ],
)
def test_a_refused_export_leaves_the_earlier_file(db, run, kind, choice, cause):
    path = Path("earlier")
    path.write_bytes(b"kept")
    with pytest.raises(InputError, match=cause):
        export(report_of(db, **run), kind, path, **choice)
    assert path.read_bytes() == b"kept"


def test_a_path_that_cannot_be_written_is_named(db):
    Path("file").touch()
    for path in (Path("file/s.json"), Path()):
        with pytest.raises(InputError, match="Cannot write"):
            export(report_of(db), "json", path)


def test_a_file_and_a_download_are_the_same_and_hold_no_local_folder(db):
    report = report_of(db, questions=250, plan={"directory": "/home/private"})
    (path,) = export(report, "json", Path("s.json"))
    assert path.read_bytes() == export_bytes(report, "json")
    assert b"private" not in path.read_bytes()
    assert [row["id"] for row in document_of(report)["questions"]] == [f"q{n}" for n in range(250)] * 2
