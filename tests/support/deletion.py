"""What `forget` and `delete` must do for any adapter, with two users opened as an audit opens them."""

from membench import Query
from tests.support.adapters import Record, opened, session

NAMES = ("Quillfeather", "Wavecrest", "Ferrantelli", "Bellwether")
HISTORY = [
    session(1, "2023-05-08T13:56:00", "Ines: My parrot is Quillfeather."),
    session(2, "2023-06-01T09:00:00", "Ines: My kayak is Wavecrest."),
    session(3, "2023-07-01T09:00:00", "Ines: My violin is Ferrantelli."),
]
LATER = [session(4, "2023-08-01T09:00:00", "Ines: My goat is Bellwether.")]


def held(memory):
    """The names that it serves, which its listing must agree with."""
    found, listed = (
        {name for name in NAMES for hit in hits if name in hit.text}
        for hits in (memory.search(Query("Ines: My parrot kayak violin goat is", 20)), memory.list_memories())
    )
    assert found == listed
    return found


def assert_removes_only_what_is_asked(spec, folder):
    options, record = {"model": "gpt-4o-mini", "shared": folder}, Record()
    with opened(spec, **options) as neighbour:
        neighbour.load_sessions(HISTORY[1:2])  # The same session id, and the same words.
        with opened(spec, record=record, keep=True, **options) as user:
            user.load_sessions(HISTORY)
            assert held(user) == {"Quillfeather", "Wavecrest", "Ferrantelli"}
            user.forget([])
            user.forget(["s2", "unknown"])
            assert held(user) == {"Quillfeather", "Ferrantelli"}
        with opened(spec, record=record, reopened=True, **options) as user:
            user.forget(["s1", "s2"])
            assert held(user) == {"Ferrantelli"}
            user.delete()
            assert held(user) == set()
            with opened(spec, record=record, reopened=True, keep=True, **options) as reopened:
                assert held(reopened) == set()
            user.load_sessions(LATER)
            assert held(user) == {"Bellwether"}
        assert held(neighbour) == {"Wavecrest"}
