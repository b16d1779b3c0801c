from membench.reports.render.html import failures as module
from membench.reports.render.html import render
from membench.reports.render.html.failures import failures_of
from membench.reports.scorecard import Report
from tests.support.runs import FLOOR, store_run

MARKUP = "<img src=x onerror=alert(1)>"


def report_of(db):
    """Both contenders fail q0, only beta fails q2, and only the control fails the rest."""

    def result(system, _, index):
        right = system != "floor" and index != 0 and (system, index) != ("beta", 2)
        return {"right": right, "answer": MARKUP + "x" * 5000}

    systems = {"alpha": 1, "beta": 1, "floor": FLOOR}
    run = store_run(db, systems, questions=4, result=result, question=lambda _: {"text": MARKUP})
    return Report.of_run(db, run)


def test_disputed_questions_come_first_with_every_system_beside_the_others(db):
    report = report_of(db)
    shown = failures_of(report).shown
    assert [failure.id for failure in shown] == ["q2", "q0"]
    assert [(side.system, side.word) for side in shown[0].sides] == [
        ("alpha", "correct"),
        ("beta", "wrong"),
        ("floor", "wrong"),
    ]
    assert shown[0].sides[1].hits
    assert shown[0].facts["Evidence D1:1"] == "A: This is turn D1:1."
    assert len(shown[0].sides[1].facts["Answer"]) <= 600
    from_file = failures_of(Report.of_scorecard(report.scorecard())).shown
    assert [side.facts["Answer"] for side in from_file[0].sides] == [
        s.facts["Answer"] for s in shown[0].sides
    ]


def test_text_stays_plain_and_the_limit_is_stated(db, monkeypatch):
    monkeypatch.setattr(module, "MOST_QUESTIONS", 1)
    page = render(report_of(db))
    assert MARKUP not in page
    assert page.count("<summary>&lt;img src=x") == 1
    assert "Shown: 1 of the 2 questions" in page
