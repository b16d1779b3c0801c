"""Flags a system's listing, and stores it with the conversation, so that it can be read without the data."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from membench.adapters.support.chunking import turn_hit, turn_text
from membench.engine.case.masking import MaskedHistory
from membench.engine.case.resources import RunResources
from membench.engine.scheduling.tasks import Task
from membench.models.tokens import estimate_tokens
from membench.records import Hit, Session, Turn
from membench.scoring.duplicates import earlier_copies
from membench.scoring.unsaid import Said
from membench.store import listings
from membench.store.changes import ConversationChange, ListingChange, pack
from membench.store.listings import StoredMemory


def keep_listing(resources: RunResources, task: Task, history: MaskedHistory, hits: Sequence[Hit]) -> None:
    """Store a system's listing and the conversation, with a copy for each run of a sweep."""
    verbatim = _is_verbatim(hits, history)
    memories = [] if verbatim else list(_flagged(hits, history))
    sizes = [estimate_tokens(hit.text) for hit in hits]
    columns = {
        "system": task.system,
        "case_id": task.case_id,
        "repeat": task.repeat,
        "memories": len(hits),
        "tokens": history.tokens if verbatim else sum(sizes),
        "history_tokens": history.tokens,
        "unsupported": sum(bool(memory.unsaid) for memory in memories),
        "duplicate": sum(memory.copy_of is not None for memory in memories),
        "verbatim": verbatim,
    }
    fitting = sum(total <= listings.MOST_TOKENS for total in accumulate(sizes))
    data = None if verbatim else pack(memories[:fitting])[1]
    run_ids = {item.key.run_id for item in task.items}
    if lacking := [
        run_id for run_id in run_ids if (run_id, task.case_id) not in resources.conversations_kept
    ]:
        resources.conversations_kept.update((run_id, task.case_id) for run_id in lacking)
        _, conversation = pack(list(_sessions_to_keep(resources, history)))
        for run_id in lacking:
            resources.sink.put(ConversationChange(run_id, task.case_id, len(history), conversation))
    for run_id in run_ids:
        resources.sink.put(ListingChange(run_id, columns, data))


def _is_verbatim(hits: Sequence[Hit], history: MaskedHistory) -> bool:
    """Whether the listing is just the conversation's turns, as the baselines store them."""
    if len(hits) != len(history):
        return False
    turns = (turn_hit(session, turn) for session in history.masked() for turn in session["turns"])
    return all(hit == turn for hit, turn in zip(hits, turns, strict=True))


def _flagged(hits: Sequence[Hit], history: MaskedHistory) -> Iterator[StoredMemory]:
    sessions = history.case.sessions
    said, turns = Said(sessions), {turn["id"]: turn["text"] for each in sessions for turn in each["turns"]}
    for hit, copy_of in zip(hits, earlier_copies((hit.text for hit in hits), turns.values()), strict=True):
        named_turns, named_sessions = history.unmask(hit.source_ids)
        sources, own_words = [*named_turns, *named_sessions], hit.text
        for turn_id in named_turns:  # What it quotes needs no check, which is all of most notes.
            if len(turns[turn_id]) > 20:
                own_words = own_words.replace(turns[turn_id], "\n")
        yield StoredMemory(hit.text, sources, hit.date, said.lacks(own_words, sources), copy_of)


def _sessions_to_keep(resources: RunResources, history: MaskedHistory) -> Iterator[Session]:
    room, scrub = listings.MOST_TOKENS, resources.scrub.content
    for session in history.case.sessions:
        turns: list[Turn] = [
            {**turn, "text": scrub(turn["text"])}
            for turn in session["turns"]
            if (room := room - estimate_tokens(turn_text(turn))) >= 0
        ]
        if turns:
            yield Session(id=session["id"], date=session["date"], turns=turns)
