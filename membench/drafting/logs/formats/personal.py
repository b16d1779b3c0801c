"""Reads the data exports of ChatGPT and Claude, where a conversation is a tree of edits and retries."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from membench.benchmarks.reading.chat import Fields
from membench.drafting.logs.excerpts import Excerpt, LogFormat, LogMessage, LogState, inside, objects
from membench.drafting.logs.messages import BRANCHES, EMPTY, HIDDEN, PARTS, TOOLS, message_of, text_in

OWNER = "me"
# ChatGPT marks citations with private-use characters or lenticular brackets, and does not show the marks.
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]|【[^【】†]*†[^【】]*】")
_NAMED_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')


def _read_chatgpt(record: dict[str, Any], outer: dict[str, Any], reading: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, outer)
    nodes = {name: node for name, node in fields.get("mapping").items() if isinstance(node, dict)}
    parents = {name: str(node.get("parent")) for name, node in nodes.items()}
    leaf = fields.word("current_node")
    if leaf not in nodes:
        inner = set(parents.values())
        leaves = [name for name in reversed(nodes) if name not in inner]
        leaf = max(leaves, key=lambda name: _written_at(nodes[name]), default="")
    live = [nodes[name]["message"] for name in _branch(leaf, parents) if nodes[name].get("message")]
    reading.left_out[BRANCHES] += sum(bool(node.get("message")) for node in nodes.values()) - len(live)
    messages = [shown for message in objects(live) for shown in _shown(message, reading)]
    person = reading.person(fields, ()) if reading.group_by else OWNER
    yield Excerpt(messages, person, fields.word("conversation_id", "id"), fields.date())


def _written_at(node: dict[str, Any]) -> float:
    time = inside(node, "message", "create_time")
    return time if isinstance(time, int | float) else 0


def _shown(message: dict[str, Any], reading: LogState) -> Iterator[LogMessage]:
    role = inside(message, "author", "role")
    if role not in ("user", "assistant") or message.get("recipient") not in (None, "all"):
        reading.left_out[TOOLS] += 1
    elif (
        inside(message, "metadata", "is_visually_hidden_from_conversation")
        or inside(message, "content", "content_type") not in (None, "text", "multimodal_text")
        or message.get("channel") == "analysis"
    ):
        reading.left_out[HIDDEN] += 1
    else:
        text = text_in(inside(message, "content", "parts"), reading)
        if text := _CITATION.sub("", _NAMED_ENTITY.sub(r"\1", text)).strip():
            yield LogMessage(role, role, text, Fields(message).date())
        else:
            reading.left_out[EMPTY] += 1


def _read_claude(record: dict[str, Any], outer: dict[str, Any], reading: LogState) -> Iterator[Excerpt]:
    fields = Fields(record, outer)
    every, leaf = objects(fields.get("chat_messages")), fields.word("current_leaf_message_uuid")
    live = live_branch(every, ("uuid", "parent_message_uuid", "created_at"), leaf, reading)
    messages = []
    for message in live:
        reading.left_out[PARTS] += len(objects(message.get("files")) or objects(message.get("attachments")))
        # `text` also holds the thinking, and a placeholder for each tool call.
        said = {"role": message.get("sender"), "content": message.get("content") or message.get("text")}
        messages += message_of(Fields(said, {"date": message.get("created_at")}), reading)
    person = reading.person(fields, ["account"]) or ("" if reading.group_by else OWNER)
    yield Excerpt(messages, person, fields.word("uuid"), fields.date())


def live_branch(
    every: list[dict[str, Any]], names: tuple[str, str, str], leaf: str, reading: LogState
) -> list[dict[str, Any]]:
    """The messages up to `leaf`, or to the latest. `names` are the fields for id, parent and time."""
    own_id, parent, time = names
    by_id = {str(message.get(own_id)): message for message in every}
    parents = {name: str(message.get(parent)) for name, message in by_id.items()}
    if by_id.keys().isdisjoint(parents.values()) or len(by_id) < len(every):  # Some exports are flat.
        return every
    if leaf not in by_id:
        inner = set(parents.values())
        leaves = [name for name in reversed(by_id) if name not in inner]
        leaf = max(leaves, key=lambda name: str(by_id[name].get(time, "")), default="")
    live = [by_id[name] for name in _branch(leaf, parents)]
    reading.left_out[BRANCHES] += len(every) - len(live)
    return live


def _branch(leaf: str, parents: Mapping[str, str]) -> list[str]:
    """The ids from the root to `leaf`."""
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
