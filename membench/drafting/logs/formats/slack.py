"""Reads a Slack export: a folder for each channel, a file for each day, and the names in `users.json`."""

import html
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from membench.benchmarks.reading.chat import Fields
from membench.benchmarks.reading.files import read_records
from membench.drafting.logs.excerpts import Excerpt, LogFormat, LogMessage, LogState, inside, objects
from membench.drafting.logs.messages import EMPTY, PARTS

_NOTICES = "notices, such as who joined"
_SPOKEN = ("", "bot_message", "thread_broadcast", "me_message", "file_share", "file_comment")
_MARKUP = re.compile(r"<([@#!]?)([^<>|\s]+)(?:\|([^<>]*))?>")


def _read(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    channel = state.file.absolute().parent.name
    fields = Fields(record, {"channel": channel})
    if fields.word("subtype") not in _SPOKEN:
        state.left_out[_NOTICES] += 1
        return
    names = _names(state)
    state.left_out[PARTS] += len(objects(record.get("files")))
    text = html.unescape(_MARKUP.sub(lambda match: _shown(match, names), fields.word("text")))
    if not text:
        state.left_out[EMPTY] += 1
        return
    user = fields.word("user")
    speaker = names.get(user) or _name_in(record.get("user_profile"), record.get("bot_profile"))
    speaker = speaker or fields.word("username", "user_name", "user", "bot_id") or "user"
    is_bot = fields.word("bot_id") or fields.word("subtype") == "bot_message" or user == "USLACKBOT"
    # Several people share a channel, so the channel is what a memory there belongs to.
    person = state.person(
        Fields({"user": speaker, "user_id": user}, record, {"channel": channel}), ["channel"]
    )
    thread = f"{fields.word('channel')}/{fields.word('thread_ts') or state.file.stem}"
    message = LogMessage(state.roles.named(speaker) or ("assistant" if is_bot else "user"), speaker, text)
    yield Excerpt([message], person, thread, fields.word("ts"), "row")


def _names(state: LogState) -> Mapping[str, str]:
    """Return the users' names by id, from the export's lists of users. Each list is read once."""
    folder = state.file.absolute().parent
    lists = [root / name for root in (folder, folder.parent) for name in ("org_users.json", "users.json")]
    for path in lists:
        if path not in state.slack_names:
            users = (record.value for record in read_records(path)) if path.is_file() else ()
            known = {str(inside(user, "id")): _name_in(inside(user, "profile"), user) for user in users}
            state.slack_names[path] = known
    return ChainMap(*(state.slack_names[path] for path in lists))


def _name_in(*profiles: Any) -> str:
    return Fields(*profiles).word("real_name", "display_name", "name")


def _shown(markup: re.Match[str], names: Mapping[str, str]) -> str:
    sign, target, label = markup.groups()
    if sign == "@":
        return f"@{names.get(target) or label or target}"
    if sign:
        return f"#{label or target}" if sign == "#" else label or f"@{target}"
    return f"{label} ({target})" if label and label not in target else label or target


SLACK = LogFormat(
    "Slack export", lambda fields: fields.word("type") == "message" and bool(fields.word("ts")), _read
)
