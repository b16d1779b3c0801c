"""Builds a case from one BEAM chat and its probing questions, in any of their published shapes."""

import re
from collections.abc import Iterator

from membench.benchmarks.reading.fields import Record, field_key
from membench.benchmarks.reading.mending import Tally, chat_turn, one_of, text_or_blank, unique_id, unpacked
from membench.records import Case, Question, Session

ABILITIES = (
    "abstention",
    "contradiction_resolution",
    "event_ordering",
    "information_extraction",
    "instruction_following",
    "knowledge_update",
    "multi_session_reasoning",
    "preference_following",
    "summarization",
    "temporal_reasoning",
)
_GOLD_FIELDS = ("answer", "ideal_response", "ideal_answer", "ideal_summary", "expected_compliance")
# The generator's pointer into its own plan, such as "->-> 1,4", which could give the answer away.
_RESIDUE = re.compile(r" ?->->[ \t]*(?:\d|N/A).*")


def read_case(case_id: str, chat: Record, probes: Record, tally: Tally) -> Case:
    sessions: list[Session] = []
    taken: set[str] = set()
    reused: set[str] = set()
    for number, (date, messages) in enumerate(_batches(chat), 1):
        turns = []
        for message in messages:
            date = date or message.date("time_anchor")
            given = message.text("id").strip()
            if given in taken:
                reused.add(given)
                tally["Reused message ids told apart by a ~ suffix"] += 1
            text, residue = _RESIDUE.subn("", text_or_blank(message, "content"))
            tally["Messages stripped of generator residue"] += bool(residue)
            if not text:
                tally["Empty messages left out"] += 1
                continue
            turns.append(chat_turn(message, unique_id(given, taken), text.strip()))
        sessions.append(Session(id=f"batch_{number}", date=date, turns=turns))
    dates = [session["date"] for session in sessions if session["date"]]
    tally["Chats with a batch dated out of turn, kept in file order"] += dates != sorted(dates)

    entries = [
        (one_of(group, name, ABILITIES), entry)
        for name, group in unpacked(probes).entries()
        for entry in group.elements()
    ]
    entries.sort(key=lambda pair: ABILITIES.index(pair[0]))  # Ids count positions, in every layout alike.
    questions = [
        _question(entry, f"{case_id}#{position}", ability, taken, reused, tally)
        for position, (ability, entry) in enumerate(entries)
    ]
    return Case(case_id, sessions, questions)


def _batches(chat: Record) -> Iterator[tuple[str | None, list[Record]]]:
    for part in chat.elements():
        if isinstance(part.value, list):  # Parquet, up to 1M: a batch is its messages.
            yield None, part.elements()
        elif plans := [plan for name, plan in part.entries() if field_key(name).startswith("plan")]:
            for plan in plans:  # 10M. Parquet names every plan in every part, and fills one.
                if plan.value is not None:
                    yield from _batches(plan)
        else:
            messages = [message for turn in part.items("turns") for message in turn.elements()]
            # A batch's own anchor is nearly always null, and its first message has the date.
            yield part.date("time_anchor"), messages


def _question(
    entry: Record, question_id: str, ability: str, turns: set[str], reused: set[str], tally: Tally
) -> Question:
    rubric = [item.strip() for item in entry.texts("rubric") if item.strip()]
    if not rubric:
        raise entry.error("the question has no rubric, so it cannot be scored.")
    cited = entry.child("source_chat_ids") if entry.has("source_chat_ids") else Record([], entry.where)
    evidence, outdated = _ids(cited), []
    if isinstance(cited.value, dict) and cited.has("updated_info") and cited.has("original_info"):
        evidence = _ids(cited.child("updated_info"))
        outdated = [turn for turn in _ids(cited.child("original_info")) if turn not in evidence]
    if not reused.isdisjoint(evidence + outdated):
        tally["Questions that cite a reused message id, left out of retrieval figures"] += 1
        evidence, outdated = [], []
    tally["Cited ids that name no message, dropped"] += len({*evidence, *outdated} - turns)
    return Question(
        id=question_id,
        text=entry.text("question").strip(),
        category=ability,
        gold=entry.text(*_GOLD_FIELDS, default="; ".join(rubric)).strip(),
        evidence=tuple(turn for turn in evidence if turn in turns),
        outdated=tuple(turn for turn in outdated if turn in turns),
        unanswerable=ability == "abstention",
        details={"rubric": rubric},
    )


def _ids(cited: Record) -> list[str]:
    """Return the distinct ids in a list, in nested lists or in an object of lists."""
    if isinstance(cited.value, list | dict):
        parts = cited.elements() if isinstance(cited.value, list) else [part for _, part in cited.entries()]
        return list(dict.fromkeys(turn for part in parts for turn in _ids(part)))
    return [] if cited.value is None else [cited.as_text().strip()]
