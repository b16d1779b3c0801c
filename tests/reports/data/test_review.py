import pytest

from membench.errors import InputError
from membench.reports.data.review import blind_sample, review_agreement
from membench.reports.scorecard import Report
from membench.store.changes import ResultKey
from membench.store.reviews import clear_override, save_blind_label, set_override
from tests.support.runs import FLOOR, add_pass, store_run

pytestmark = pytest.mark.slow


def test_the_sample_is_seeded_nested_mixed_and_blind_to_verdicts(db):
    run = store_run(db, {"a": 0.9, "b": 0.2, "floor": FLOOR})
    sample = blind_sample(db, run, 20)
    assert {item.key.system for item in sample} == {"a", "b"}
    assert blind_sample(db, run, 30)[:20] == sample != blind_sample(db, run, 20, seed=1)
    assert blind_sample(db, add_pass(db, run, lambda *_: "wrong"), 20) == sample
    save_blind_label(db, sample[0].key, "wrong")
    assert blind_sample(db, run, 20) == sample[1:]


def test_labels_give_agreement_and_kappa_and_change_no_figure(db):
    run = store_run(db, {"a": 0}, questions=50, result=lambda s, r, index: {"right": index < 25})
    before = Report.of_run(db, run).card
    assert review_agreement(db, run, 1) is None
    for index in range(50):
        label = "correct" if 5 <= index < 35 else "wrong"
        save_blind_label(db, ResultKey(run.id, "a", 0, f"q{index}"), label)
    found = review_agreement(db, run, 1)
    assert (found.n, found.false_acceptances, found.false_rejections) == (50, 5, 10)
    assert (found.agreement, found.kappa) == pytest.approx((0.7, 0.4))
    after = Report.of_run(db, run).card
    assert (after.systems, after.judging.review["n"]) == (before.systems, 50)


def test_a_blind_label_cannot_be_bent_towards_the_judge(db):
    run = store_run(db, {"a": 1})
    key = ResultKey(run.id, "a", 0, "q0")
    save_blind_label(db, key, "wrong")
    save_blind_label(db, key, "correct")
    assert review_agreement(db, run, 1).agreement == 0
    with pytest.raises(InputError, match="labelled this answer wrong in a blind review"):
        set_override(db, key, "correct")
    set_override(db, key, "wrong")
    clear_override(db, key)
    assert review_agreement(db, run, 1).agreement == 0


def test_only_answers_can_be_labelled(db):
    run = store_run(db, judged=False)
    with pytest.raises(InputError, match="no answers to review"):
        blind_sample(db, run)
    with pytest.raises(InputError, match="no answer by alpha to q0"):
        set_override(db, ResultKey(run.id, "alpha", 0, "q0"), "correct")
