from membench.adapters.baselines.simple import Recent, WordOverlap
from membench.engine.planning.plan import resolve_systems
from membench.records import Query
from membench.settings import load_settings
from membench.ui.launch.form import RunForm
from membench.ui.launch.presets import PRESETS
from tests.support.adapters import session


def found(memory, question, k):
    memory.load_sessions([session(1, None, "Ann: My red kayak leaks.", "Bo: A kayak!")])
    memory.load_sessions([session(2, None, "Ann: Tea?", "Bo: My KAYAK is fine.")])
    return [hit.text for hit in memory.search(Query(text=question, k=k))]


def test_recent_serves_the_last_turns_newest_first_whatever_is_asked():
    assert found(Recent(), "red kayak", 2) == ["Bo: My KAYAK is fine.", "Ann: Tea?"]
    assert len(found(Recent(), "red kayak", 10)) == 4


def test_word_overlap_ranks_by_shared_words_then_by_recency():
    expected = ["Ann: My red kayak leaks.", "Bo: My KAYAK is fine.", "Bo: A kayak!"]
    assert found(WordOverlap(), "red kayak?", 10) == expected
    assert found(WordOverlap(), "red kayak?", 1) == expected[:1]


def test_the_demo_preset_races_three_contenders_that_need_nothing():
    form, settings = RunForm([]), load_settings()
    PRESETS["demo"].apply(form)
    systems = resolve_systems(form.spec(settings).adapters, settings).values()
    assert sum(system.traits.role == "contender" for system in systems) == 3
    assert not any(system.lacks(settings) or system.info.keys for system in systems)
