import pytest

from tests.support.scorecards import card_of

SHOWN = {"evidence_found": 2}
MISSED = {"evidence_found": 0}


@pytest.mark.parametrize(
    ("result", "options", "cause"),
    [
        ({"right": True}, {}, None),
        ({"status": "pending"}, {}, None),
        ({"status": "error"}, {}, "infrastructure"),
        ({"verdict": "unjudged"}, {}, "infrastructure"),
        (SHOWN, {"errata": {0}}, "bad_gold"),
        (SHOWN | {"split": True}, {}, "judges_disagree"),
        (MISSED | {"outdated_served": True}, {}, "outdated"),
        ({"evidence_total": None}, {"question": lambda index: {"unanswerable": True}}, "did_not_decline"),
        (MISSED | {"evidence_stored": 1}, {}, "never_stored"),
        (MISSED | {"evidence_cut": 1}, {}, "cut_by_budget"),
        (MISSED | {"evidence_stored": 2}, {}, "not_retrieved"),
        ({"evidence_found": 1}, {}, "partly_retrieved"),
        (SHOWN | {"granularity": "session"}, {}, "right_session"),
        (SHOWN, {}, "misread"),
        (SHOWN | {"granularity": "session"}, {"judged": False}, "right_session"),
        ({"granularity": "none", "evidence_total": None, "evidence_found": None}, {}, "unknown"),
        ({"evidence_total": None, "scores": {}}, {"judged": False}, "nothing_to_find"),
    ],
)
def test_the_cause_follows_from_what_was_recorded(db, result, options, cause):
    card = card_of(db, {"a": 0}, questions=1, result=lambda *_: result, **options)
    assert card.questions[0].cause == cause
    assert card.systems[0].causes == ({cause: 1} if cause else {})


@pytest.mark.parametrize(("exempt", "cause"), [(True, "unknown"), (False, "not_retrieved")])
def test_the_oracle_is_not_blamed_for_a_question_without_evidence(db, exempt, cause):
    nothing = {"granularity": None, "evidence_total": None, "evidence_found": None}
    card = card_of(db, {"a": {"skill": 0, "exempt": exempt}}, questions=1, result=lambda *_: nothing)
    assert card.questions[0].cause == cause
