from concurrent.futures import ThreadPoolExecutor

import pytest

from membench.drafting.review import DraftReview, ReviewDecision
from membench.errors import InputError
from membench.reports.render.markdown import render
from tests.support.drafts import draft_here, write_logs
from tests.support.engine import card_of, run_here


@pytest.fixture
def review():
    return DraftReview(draft_here(write_logs(), plant=6).path)


def answerable(review):
    return [question.id for question in review.questions if not question.unanswerable]


def test_decisions_survive_a_reload_and_reach_the_scorecard(review):
    drafted = review.path.read_bytes()
    kept, edited, dropped, undone, *_ = answerable(review)
    review.decide(kept, ReviewDecision("keep"))
    review.decide(edited, ReviewDecision("edit", " Which <b>one</b>? ", "That"))
    review.decide(dropped, ReviewDecision("drop"))
    review.decide(undone, ReviewDecision("drop"))
    review.decide(undone, None)
    reloaded = DraftReview(review.path)
    assert set(reloaded.decisions()) == {kept, edited, dropped}
    data = reloaded.data_set()
    asked = {question.id: question for question in DraftReview(data).questions}
    assert (asked[edited].text, asked[edited].answer) == ("Which <b>one</b>?", "That")
    card = card_of(run_here("bm25", benchmark="custom", data=str(data)))
    assert {row.id for row in card.questions} == {q.id for q in review.questions} - {dropped}
    said = "The user reviewed 3 of the 12: kept 1, edited 1 and dropped 1."
    assert said in card.disclosure.dataset.notes[0]
    assert "12 are about invented facts, planted by membench" in card.disclosure.dataset.notes[0]
    assert any(said in warning for warning in card.warnings)
    assert said in render(card).replace("\\", "")
    assert "superseded_served" in card.systems[0].metrics
    assert review.path.read_bytes() == drafted


def test_a_later_decision_leaves_the_file_of_an_earlier_run_alone(review):
    assert review.data_set() == review.path
    first, second, *_ = answerable(review)
    review.decide(first, ReviewDecision("drop"))
    earlier = review.data_set()
    content = earlier.read_bytes()
    review.decide(second, ReviewDecision("drop"))
    assert review.data_set() != earlier
    assert earlier.read_bytes() == content


def test_a_reviewed_copy_cannot_be_reviewed_to_hide_its_drops(review):
    first, second, *_ = answerable(review)
    review.decide(first, ReviewDecision("drop"))
    with pytest.raises(InputError, match="reviewed already"):
        DraftReview(review.data_set()).decide(second, ReviewDecision("keep"))


def test_drafting_again_keeps_a_review_and_another_draft_does_not_inherit_it(review):
    review.decide(review.questions[0].id, ReviewDecision("drop"))
    again = draft_here(plant=6, seed=1)
    assert "it was kept" in again.warnings[0]
    assert DraftReview(again.path).current() == review.current()
    review.path.unlink()
    assert DraftReview(draft_here(plant=6, seed=1).path).decisions() == {}


@pytest.mark.parametrize("field", ["question", "answer", "text"])
def test_a_draft_that_was_reworded_in_an_editor_is_not_replaced(review, field):
    edited = review.path.read_bytes().replace(f'"{field}": "'.encode(), f'"{field}": "So, '.encode(), 1)
    review.path.write_bytes(edited)
    with pytest.raises(InputError, match="is not replaced"):
        draft_here(plant=6)
    assert review.path.read_bytes() == edited


def test_two_tabs_lose_no_decision(review):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda one: DraftReview(review.path).decide(one.id, ReviewDecision("drop")), review.questions
            )
        )
    with pytest.raises(InputError, match="Every question was dropped"):
        review.data_set()


def test_bad_decisions_are_refused_and_an_empty_edit_is_a_keep(review):
    first = answerable(review)[0]
    unanswerable = next(question.id for question in review.questions if question.unanswerable)
    for question_id, decision, cause in [
        ("nobody", ReviewDecision("keep"), "no question"),
        (first, ReviewDecision("edit", " "), "cannot be empty"),
        (unanswerable, ReviewDecision("edit", answer="Paris"), "no evidence"),
    ]:
        with pytest.raises(InputError, match=cause):
            review.decide(question_id, decision)
    review.decide(first, ReviewDecision("edit"))
    assert review.decisions() == {first: ReviewDecision("keep")}
    with pytest.raises(InputError, match="cannot be reviewed"):
        DraftReview(write_logs())
