"""Reads ConvoMem's pre-mixed test cases, whose category only their folder names."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from membench.benchmarks.downloading.downloads import fetch
from membench.benchmarks.downloading.sources import locate
from membench.benchmarks.protocol import DataRequest, Dataset, Download, Identity
from membench.benchmarks.reading.fields import Record
from membench.benchmarks.reading.files import read_records, sha256_of
from membench.benchmarks.reading.mending import Tally, text_or_blank, unique_id
from membench.benchmarks.spool import spool
from membench.errors import InputError
from membench.records import Case, Question, Session, Turn

LICENCE = "CC BY-NC 4.0 (non-commercial use only)"
CATEGORIES = ("user", "assistant_facts", "changing", "abstention", "preference", "implicit_connection")
_SITE = "https://huggingface.co/datasets/Salesforce/ConvoMem/resolve/main/core_benchmark/pre_mixed_testcases"
# A change takes two messages. No revision or hash of these files is known.
_FIRST_BATCHES = [
    f"{name}_evidence/{2 if name == 'changing' else 1}_evidence/batched_000.json" for name in CATEGORIES
]
DOWNLOADS = [Download(f"{_SITE}/{name}", f"convomem/{name}") for name in _FIRST_BATCHES]
_FOLDERS = {f"{name}_evidence": name for name in CATEGORIES}


def open_convomem(request: DataRequest) -> Dataset:
    wanted = request.options["context_size"]
    if wanted != "all" and not wanted.isdecimal():
        raise InputError(f"The option context_size is all or a number of conversations, not {wanted!r}.")
    taken: set[str] = set()
    files = {}
    for path in _files(request):
        category = _category(path, request.options["files_category"])
        messages = path.parent.name.removesuffix("_evidence")
        parts = [category, messages, path.stem] if messages.isdecimal() else [category, path.stem]
        files[unique_id("-".join(parts), taken)] = path, category
    # The names are hashed too, since they decide the ids and how the answers are judged.
    listing = "\n".join(f"{name} {sha256_of(path)}" for name, (path, _) in files.items())
    sha256 = hashlib.sha256(listing.encode(errors="replace")).hexdigest()
    identity = Identity("convomem", None, None, sha256, pinned=False, licence=LICENCE, differs_from_pin=True)
    tally = Tally()
    sizes: set[int] = set()

    def read() -> Iterator[Case]:
        for name, (path, category) in files.items():
            for number, record in enumerate(read_records(path)):
                sizes.add(size := len(record.items("conversations")))
                if wanted in {"all", str(size)}:
                    yield _case(record, f"{name}-{number}", category, tally)
        if sizes and wanted not in {"all", *map(str, sizes)}:
            raise InputError(f"No history has {wanted} conversations. The sizes are: {_listed(sizes)}.")

    def revise(identity: Identity) -> Identity:
        note = f"Conversations in a history: {_listed(sizes) if wanted == 'all' else wanted}."
        return tally.noted(replace(identity, notes=(note,)))

    return spool(request, identity, read, revise)


def _listed(sizes: set[int]) -> str:
    return ", ".join(map(str, sorted(sizes)))


def _files(request: DataRequest) -> list[Path]:
    if request.data is None:
        return [fetch(download, request.home, request.progress) for download in DOWNLOADS]
    path = locate(request).absolute()
    if not path.is_dir():
        return [path]
    folder = next(path.rglob("pre_mixed_testcases"), path)
    if files := sorted(folder.rglob("*.json")):
        return files
    raise InputError(f"{path} holds no JSON files. Give ConvoMem's pre_mixed_testcases, or a part of it.")


def _category(path: Path, given: str) -> str:
    category = next((_FOLDERS[part] for part in reversed(path.parts) if part in _FOLDERS), given)
    if category == "auto":
        raise InputError(
            f"{path} is in no folder that names a category, such as user_evidence. "
            f"Set the option files_category to one of {', '.join(CATEGORIES)}."
        )
    return category


def _case(record: Record, case_id: str, category: str, tally: Tally) -> Case:
    sessions = []
    for number, conversation in enumerate(record.items("conversations"), 1):
        turns = _turns(conversation, f"c{number}")
        tally["Empty messages left out"] += len(conversation.items("messages")) - len(turns)
        sessions.append(Session(id=f"c{number}", date=None, turns=turns))
    by_text = {_texts(session["turns"]): session for session in sessions if session["turns"]}
    questions = [
        _question(item, f"{case_id}#{position}", category, by_text, tally)
        for position, item in enumerate(record.items("evidenceItems"))
    ]
    return Case(case_id, sessions, questions)


def _turns(conversation: Record, session_id: str) -> list[Turn]:
    turns = []
    for position, message in enumerate(conversation.items("messages"), 1):
        speaker = message.text("speaker").strip().lower()
        role = "assistant" if speaker == "assistant" else "user"
        if text := text_or_blank(message, "text"):
            turns.append(Turn(id=f"{session_id}:{position}", speaker=speaker, role=role, text=text))
    return turns


def _texts(turns: list[Turn]) -> tuple[str, ...]:
    return tuple(turn["text"] for turn in turns)


def _question(
    item: Record, question_id: str, category: str, by_text: dict[tuple[str, ...], Session], tally: Tally
) -> Question:
    """Build a question, and find its evidence by text, since the data gives copies and often no ids."""
    asked = Question(question_id, item.text("question").strip(), category, item.text("answer").strip())
    if category == "abstention":
        return replace(asked, unanswerable=True)
    copies = [_texts(_turns(each, "")) for each in item.items("conversations", required=False)]
    sessions = [by_text[copy] for copy in copies if copy in by_text]
    tally["Evidence conversations that are not in the history"] += len(copies) - len(sessions)
    turns = [turn for session in sessions or by_text.values() for turn in session["turns"]]
    quoted = (text_or_blank(message, "text") for message in item.items("message_evidences", required=False))
    messages = list(filter(None, quoted))
    evidence = []
    for text in messages:
        holding = [turn for turn in turns if text in turn["text"]]
        tally["Evidence messages found in no turn, dropped"] += not holding
        evidence += [min(holding, key=lambda turn: len(turn["text"]))["id"]] if holding else []
    return replace(
        asked,
        evidence=tuple(dict.fromkeys(evidence)),
        evidence_sessions=tuple(dict.fromkeys(session["id"] for session in sessions)),
        details={"messages": messages} if category == "user" else {},
    )
