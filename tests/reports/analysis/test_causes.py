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
def test_the_cause_follows_from_ids_in_rows_from_before_content_was_tested(db, result, options, cause):
    card = card_of(db, {"a": 0}, questions=1, result=lambda *_: result, by_content=False, **options)
    assert card.questions[0].cause == cause
    assert card.systems[0].causes == ({cause: 1} if cause else {})


@pytest.mark.parametrize(
    ("scores", "ids", "judged", "cause"),
    [
        ({"answer_stored": 0, "answer_retrieved": 0, "answer_shown": 0}, SHOWN, True, "lost_in_writing"),
        ({"answer_stored": 0, "only_older_stored": 1}, MISSED, False, "only_older_stored"),
        ({"answer_retrieved": 0, "answer_shown": 0}, SHOWN, True, "not_retrieved"),
        ({"answer_retrieved": 1, "answer_shown": 0}, SHOWN, True, "cut_by_budget"),
        ({"answer_retrieved": 1, "answer_shown": 1}, MISSED, True, "misread"),
        ({"words_tell": 0}, SHOWN, True, "words_cannot_tell"),
        ({"words_tell": 0}, MISSED, True, "not_retrieved"),
        ({"words_tell": 0}, MISSED, False, "words_cannot_tell"),
    ],
)
def test_words_outweigh_ids_where_they_can_tell(db, scores, ids, judged, cause):
    card = card_of(db, {"a": 0}, questions=1, judged=judged, result=lambda *_: ids | {"scores": scores})
    assert card.questions[0].cause == cause


@pytest.mark.parametrize(("exempt", "cause"), [(True, "unknown"), (False, "not_retrieved")])
def test_the_oracle_is_not_blamed_for_a_question_without_evidence(db, exempt, cause):
    nothing = {"granularity": None, "evidence_total": None, "evidence_found": None}
    card = card_of(db, {"a": {"skill": 0, "exempt": exempt}}, questions=1, result=lambda *_: nothing)
    assert card.questions[0].cause == cause
