"""Reads what OpenAI-compatible servers send back, in all the ways they differ."""

import json
import re
from dataclasses import dataclass
from typing import Any

from membench.models.retries.faults import BadReply
from membench.models.tokens import estimate_tokens

QUOTATION = re.compile(
    r"""(?<!\w)(?:"[^"\n]*"|“[^“”\n]*”|(?<!`)`[^`\n]+`|['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))*['’])(?!\w)"""
)
_THINKING_TAG = re.compile(r"<(/?)(think(?:ing)?|thought)>", re.IGNORECASE)
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_FILTERED = re.compile(r"content_filter|refusal", re.IGNORECASE)  # Gemini appends its reason.
_REASONING_FIELDS = ("reasoning_content", "reasoning")


@dataclass(frozen=True)
class Completion:
    raw: str  # Thinking included.
    text: str  # Thinking left out.
    truncated: bool = False
    thought: bool = False
    refusal: str | None = None


def strip_thinking(raw: str) -> str:
    """Remove a model's thinking from its reply, even if the opening or closing tag is missing.

    A tag inside quotation marks is text that the model quotes.
    """
    unquoted = QUOTATION.sub(lambda quotation: " " * len(quotation[0]), raw)
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _THINKING_TAG.finditer(unquoted):
        if tag[1]:
            start, thinking = tag.end(), False
        elif not thinking:
            kept.append(raw[start : tag.start()])
            thinking = True
    return "".join(kept if thinking else [*kept, raw[start:]]).strip()


def inert_thinking_tags(text: str) -> str:
    """Rewrite the thinking tags in a prompt's text, so that a model can quote them safely."""
    return _THINKING_TAG.sub(r"‹\1\2›", text)


def error_in(body: dict[str, Any]) -> BadReply | None:
    """Return the error in the body of an HTTP 200 reply, where some gateways report late failures."""
    error = body.get("error") or _mapping(_first(body.get("choices"))).get("error")
    if not error:
        return None
    code = str(_mapping(error).get("code") or _mapping(error).get("status"))
    return BadReply(error, int(code) if re.fullmatch(r"[45]\d\d", code) else 500)


def read_completion(body: dict[str, Any]) -> Completion:
    choice = _mapping(_first(body.get("choices")))
    finish = choice.get("finish_reason")
    filtered = "its content filter stopped the reply" if _FILTERED.match(str(finish)) else None
    if finish == "error" or not (isinstance(choice.get("message"), dict) or filtered):
        raise BadReply("it holds no message")
    message = _mapping(choice.get("message"))
    content = _text(message.get("content"))
    reasoning = next((_text(message[name]) for name in _REASONING_FIELDS if message.get(name)), "")
    text = strip_thinking(content)
    hidden = _mapping(_mapping(body.get("usage")).get("completion_tokens_details")).get("reasoning_tokens")
    return Completion(
        raw=f"<think>{reasoning}</think>\n{content}" if reasoning else content,
        text=text,
        truncated=finish in ("length", "max_tokens"),
        thought=bool(reasoning or hidden or text != content.strip()),
        refusal=_text(message.get("refusal")) or filtered,
    )


def read_vectors(body: dict[str, Any], expected: int) -> list[list[float]]:
    rows = body.get("data")
    if not isinstance(rows, list) or len(rows) != expected:
        raise BadReply(f"it does not hold the {expected} embeddings asked for")
    if all(isinstance(_mapping(row).get("index"), int) for row in rows):
        rows.sort(key=lambda row: row["index"])
    vectors: list[Any] = [_mapping(row).get("embedding") for row in rows]
    if not all(
        isinstance(_first(vector), int | float) and len(vector) == len(vectors[0]) for vector in vectors
    ):
        raise BadReply("its embeddings are not lists of numbers of one length")
    return vectors


def read_usage(body: dict[str, Any]) -> tuple[int | None, int | None]:
    """Input and output tokens, each None where the server did not count."""
    usage = _mapping(body.get("usage"))
    sent, made, total = (
        _count(usage.get(name)) for name in ("prompt_tokens", "completion_tokens", "total_tokens")
    )
    if "choices" not in body:
        return sent or total or None, 0
    if (cached := read_cached_tokens(body)) > (sent or 0):  # The count leaves them out.
        sent = (sent or 0) + cached
    if not sent:
        return None, made or None
    # Some servers bill thinking as output but count it in the total alone.
    return sent, max(made or 0, total - sent) if total else made


def read_cached_tokens(body: dict[str, Any]) -> int:
    """The input tokens that the provider's prompt cache served."""
    usage = _mapping(body.get("usage"))
    standard = _mapping(usage.get("prompt_tokens_details")).get("cached_tokens")
    counts = (standard, usage.get("cache_read_input_tokens"), usage.get("prompt_cache_hit_tokens"))
    return max(_count(count) or 0 for count in counts)


def read_written_tokens(body: dict[str, Any]) -> int:
    """The input tokens that were written to the provider's prompt cache, which some bill at a higher rate."""
    usage = _mapping(body.get("usage"))
    standard = _mapping(usage.get("prompt_tokens_details")).get("cache_write_tokens")
    return _count(standard) or _count(usage.get("cache_creation_input_tokens")) or 0


def read_model(body: dict[str, Any]) -> str:
    """The model that says it answered, or "" if none does."""
    return " ".join(_text(body.get("model")).split())[:200]


def cut_off_reply(model: str) -> dict[str, Any]:
    """Make the empty reply that most servers send when the token limit comes before any answer."""
    choice = {"index": 0, "finish_reason": "length", "message": {"role": "assistant", "content": ""}}
    return {"id": "cut-off", "object": "chat.completion", "created": 0, "model": model, "choices": [choice]}


def remove_code_fence(body: dict[str, Any]) -> None:
    """Remove the code fence around a reply's JSON, since an SDK in JSON mode expects none."""
    message = _mapping(_mapping(_first(body.get("choices"))).get("message"))
    if fenced := _FENCED.fullmatch(_text(message.get("content")).strip()):
        message["content"] = fenced[1].strip()


def estimate_output(body: dict[str, Any]) -> int:
    choices = body.get("choices")
    tokens = 0
    for choice in choices if isinstance(choices, list) else []:
        message = _mapping(_mapping(choice).get("message"))
        tools = json.dumps(message["tool_calls"]) if message.get("tool_calls") else ""
        texts = [_text(message.get(name)) for name in ("content", "refusal", *_REASONING_FIELDS)]
        tokens += estimate_tokens("".join(texts) + tools)
    return tokens


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(
            _text(part if isinstance(part, str) else _mapping(part).get("text"))
            for part in content
            if _mapping(part).get("type", "text") in ("text", "output_text")
        )
    if isinstance(content, int | float):
        return str(content)
    # JSON can carry half a surrogate pair, which no file or database takes.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else None


def _count(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 <= value < 10**10 else None
