"""Reads the data exports of ChatGPT and Claude, where a conversation is a tree of edits and retries."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from membench.benchmarks.reading.chat import Fields
from membench.drafting.logs.excerpts import Excerpt, LogFormat, LogMessage, LogState, inside, objects
from membench.drafting.logs.messages import BRANCHES, EMPTY, HIDDEN, PARTS, TOOLS, message_of, text_in

OWNER = "me"
# ChatGPT marks citations with private-use characters or lenticular brackets, and does not show the marks.
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]|【[^【】†]*†[^【】]*】")
_NAMED_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')


def _read_chatgpt(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, outer)
    nodes = {name: node for name, node in fields.get("mapping").items() if isinstance(node, dict)}
    parents = {name: str(node.get("parent")) for name, node in nodes.items()}
    branch = _branch(fields.word("current_node"), parents, lambda name: _written_at(nodes[name]))
    live = [nodes[name]["message"] for name in branch if nodes[name].get("message")]
    state.left_out[BRANCHES] += sum(bool(node.get("message")) for node in nodes.values()) - len(live)
    messages = [shown for message in objects(live) for shown in _shown(message, state)]
    person = state.person(fields, ()) if state.group_by else OWNER
    yield Excerpt(messages, person, fields.word("conversation_id", "id"), fields.date())


def _written_at(node: dict[str, Any]) -> float:
    time = inside(node, "message", "create_time")
    return time if isinstance(time, int | float) else 0


def _shown(message: dict[str, Any], state: LogState) -> Iterator[LogMessage]:
    role = inside(message, "author", "role")
    if role not in ("user", "assistant") or message.get("recipient") not in (None, "all"):
        state.left_out[TOOLS] += 1
    elif (
        inside(message, "metadata", "is_visually_hidden_from_conversation")
        or inside(message, "content", "content_type") not in (None, "text", "multimodal_text")
        or message.get("channel") == "analysis"
    ):
        state.left_out[HIDDEN] += 1
    else:
        text = text_in(inside(message, "content", "parts"), state)
        if text := _CITATION.sub("", _NAMED_ENTITY.sub(r"\1", text)).strip():
            yield LogMessage(role, role, text, Fields(message).date())
        else:
            state.left_out[EMPTY] += 1


def _read_claude(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, outer)
    every, leaf = objects(fields.get("chat_messages")), fields.word("current_leaf_message_uuid")
    live = live_branch(every, ("uuid", "parent_message_uuid", "created_at"), leaf, state)
    messages = []
    for message in live:
        state.left_out[PARTS] += len(objects(message.get("files")) or objects(message.get("attachments")))
        # `text` also holds the thinking, and a placeholder for each tool call.
        said = {"role": message.get("sender"), "content": message.get("content") or message.get("text")}
        messages += message_of(Fields(said, {"date": message.get("created_at")}), state)
    person = state.person(fields, ["account"]) or ("" if state.group_by else OWNER)
    yield Excerpt(messages, person, fields.word("uuid"), fields.date())


def live_branch(
    every: list[dict[str, Any]], names: tuple[str, str, str], leaf: str, state: LogState
) -> list[dict[str, Any]]:
    """Return the messages that lead to `leaf`, or to the latest one, without abandoned edits and retries.

    `names` are the fields for a message's id, its parent and its time.
    """
    own_id, parent, time = names
    by_id = {str(message.get(own_id)): message for message in every}
    parents = {name: str(message.get(parent)) for name, message in by_id.items()}
    if by_id.keys().isdisjoint(parents.values()) or len(by_id) < len(every):  # Some exports are flat.
        return every
    live = [by_id[name] for name in _branch(leaf, parents, lambda name: str(by_id[name].get(time, "")))]
    state.left_out[BRANCHES] += len(every) - len(live)
    return live


def _branch(leaf: str, parents: dict[str, str], written_at: Callable[[str], Any]) -> list[str]:
    """Return the ids from the root to `leaf` or, if there is no such message, to the latest leaf."""
    if leaf not in parents:
        inner = set(parents.values())
        leaf = max((name for name in reversed(parents) if name not in inner), key=written_at, default="")
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


CHATGPT = LogFormat("ChatGPT export", lambda fields: isinstance(fields.get("mapping"), dict), _read_chatgpt)
CLAUDE = LogFormat(
    "Claude export",
    lambda fields: isinstance(fields.get("chat_messages"), list) and bool(fields.word("uuid")),
    _read_claude,
)
