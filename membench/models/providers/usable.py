"""Tells whether an SDK can use the reply to its own chat request, and so whether it may be cached."""

import json
from copy import deepcopy

from membench.models.providers import replies
from membench.models.providers.protocol import Json
from membench.models.retries.faults import BadReply


def is_usable(request: Json, body: Json) -> bool:
    """Whether every choice is whole, not refused, and in the form that the request asked for."""
    return all(_is_usable_choice(request, choice) for choice in body["choices"])


def _is_usable_choice(request: Json, choice: Json) -> bool:
    alone = {"choices": [deepcopy(choice)]}
    replies.remove_code_fence(alone)
    try:
        completion = replies.read_completion(alone)
        if completion.truncated or completion.refusal:
            return False
        if tool_calls := choice["message"].get("tool_calls"):
            offered = {tool["function"]["name"] for tool in request["tools"]}
            called = [call["function"] for call in tool_calls]
            return all(one["name"] in offered and _is_object(one["arguments"] or "{}") for one in called)
        if request.get("response_format", {}).get("type") in ("json_object", "json_schema"):
            return _is_object(completion.text)
    except (BadReply, AttributeError, KeyError, TypeError, ValueError):
        return False
    return bool(completion.text)


def _is_object(text: str) -> bool:
    return isinstance(json.loads(text, strict=False), dict)
