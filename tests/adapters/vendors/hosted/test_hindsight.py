import pytest

from membench.errors import CallFailed
from tests.support.adapters import opened, session


@pytest.mark.parametrize("name", ["hindsight"])
def test_failed_consolidation_is_an_error(server):
    server.consolidation_fails, server.polls_needed = True, 5
    with opened("hindsight") as memory, pytest.raises(CallFailed, match="consolidation failed"):
        memory.load_sessions([session(1, "2023-05-08", "Ines: My parrot is Quill.")])
