"""Reads the exports of LibreChat and Open WebUI, and the session files of Claude Code and Codex."""

from collections.abc import Iterator
from typing import Any

from membench.benchmarks.reading.chat import Fields
from membench.drafting.logs.excerpts import Excerpt, LogFormat, LogState, inside, objects
from membench.drafting.logs.formats.personal import OWNER, live_branch
from membench.drafting.logs.messages import HIDDEN, message_of

# Coding agents save what they add to the prompt as if the user had typed it.
_INJECTED = (
    *("<command-", "<local-command-", "<bash-", "<system-reminder>", "<task-notification>"),
    *("[Request interrupted", "<environment_context>", "<user_instructions>", "# AGENTS.md instructions"),
)
_CODEX_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


def _is_librechat(fields: Fields) -> bool:
    listed = objects(fields.get("messages_tree", "messages"))
    return bool(listed) and "isCreatedByUser" in listed[0]


def _read_librechat(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, outer)
    every = objects(fields.get("messages_tree", "messages"))
    for message in every:  # The list grows as the tree is walked.
        every += objects(message.get("children"))
    messages = []
    for message in live_branch(every, ("messageId", "parentMessageId", "createdAt"), "", state):
        role = "user" if message.get("isCreatedByUser") else "assistant"
        messages += message_of(Fields(message | {"sender": None}), state, role)
    yield Excerpt(messages, state.person(fields) or OWNER, fields.word("conversation_id"))


def _is_open_webui(fields: Fields) -> bool:
    return isinstance(inside(fields.get("chat"), "history", "messages"), dict)


def _read_open_webui(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, outer)
    history = fields.get("chat")["history"]
    every = objects(list(history["messages"].values()))
    live = live_branch(every, ("id", "parentId", "timestamp"), str(history.get("currentId")), state)
    messages = [said for message in live for said in message_of(Fields(message), state)]
    yield Excerpt(messages, state.person(fields) or OWNER, fields.word("id"), fields.date())


def _is_claude_code(fields: Fields) -> bool:
    if fields.word("type") in ("queue-operation", "file-history-snapshot") or fields.word("leaf_uuid"):
        return True
    is_notice = fields.word("type") == "system" and fields.word("subtype")
    return bool(fields.word("session_id") and (fields.word("is_sidechain") or is_notice))


def _read_claude_code(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record)
    is_hidden = any(
        map(fields.get, ("is_meta", "is_sidechain", "is_compact_summary", "is_api_error_message"))
    )
    is_said = fields.word("type") in ("user", "assistant") and not is_hidden
    return _line(fields, fields.get("message") if is_said else None, fields.word("session_id"), state)


def _is_codex(fields: Fields) -> bool:
    return fields.word("type") in _CODEX_LINES and isinstance(fields.get("payload"), dict)


def _read_codex(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record)
    is_said = fields.word("type") == "response_item" and inside(fields.get("payload"), "type") == "message"
    return _line(fields, fields.get("payload") if is_said else None, str(state.file), state)


def _line(line: Fields, message: Any, thread: str, state: LogState) -> Iterator[Excerpt]:
    """Read one line of a coding agent's session. `message` is None if the line is not conversation."""
    found = message_of(Fields(message), state) if message else []
    said = [each for each in found if not each.text.startswith(_INJECTED)]
    state.left_out[HIDDEN] += len(found) - len(said) + (not message)
    person = state.person(line, ()) if state.group_by else OWNER
    yield Excerpt(said, person, thread, line.date(), "row")


LIBRECHAT = LogFormat("LibreChat export", _is_librechat, _read_librechat)
OPEN_WEBUI = LogFormat("Open WebUI export", _is_open_webui, _read_open_webui)
CLAUDE_CODE = LogFormat("Claude Code session", _is_claude_code, _read_claude_code)
CODEX = LogFormat("Codex session", _is_codex, _read_codex)
