"""Makes the stand-in model server behave as particular real services are reported to."""

import json
import re
from itertools import takewhile
from urllib.parse import parse_qs, urlsplit

from tests.support.model_server import Raw, completion, plausible_reply


def refusal(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def tokens(text):
    """Words and runs of marks, so that a long rule of dashes is one token."""
    return re.findall(r"\w+|[^\w\s]+", text)


def counting(*, context=None, keep=None, cached=None, reply=plausible_reply):
    """A `reply` with a context and a prompt cache.

    Of a prompt longer than `context`, it reads `keep` tokens, as Ollama does. The start that a prompt
    shares with the one before is `cached`: "reported" as OpenAI does, "apart" from the count, or "omitted".
    """
    previous = []

    def respond(call):
        nonlocal previous
        sent = tokens(call.prompt)
        read = min(len(sent), keep or context) if context and len(sent) > context else len(sent)
        same = takewhile(lambda pair: pair[0] == pair[1], zip(previous, sent, strict=False))
        shared = min(len(list(same)), read - 1) if cached else 0
        previous = sent
        usage = {"prompt_tokens": read if cached == "reported" else read - shared, "completion_tokens": 1}
        if cached == "reported":
            usage["prompt_tokens_details"] = {"cached_tokens": shared}
        if cached == "apart":
            usage["cache_read_input_tokens"] = shared
        made_by = {"system_fingerprint": "fp_ollama"} if context else {}
        return Raw(body=completion(call, reply(call)) | {"usage": usage} | made_by)

    return respond


def reasoning(needs):
    """A `fault`: OpenAI's error for a reply limit that ends before the thinking does."""
    message = "Could not finish the message because max_tokens or model output limit was reached."
    return lambda call: refusal(400, message) if call.body.get("max_tokens", needs) < needs else None


def anthropic(call):
    """A `fault`."""
    if call.body.get("response_format", {}).get("type") == "json_object":
        return refusal(400, "response_format.type: Input should be 'json_schema'")
    return None if call.body.get("messages") else refusal(400, "model: Field required")


VLLM_WORDINGS = [
    "This model's maximum context length is {context} tokens. However, you requested {total} tokens "
    "({sent} in the messages, {limit} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context length is "
    "{context} tokens and your request has {sent} input tokens ({limit} > {context} - {sent}).",
    "This model's maximum context length is {context} tokens. However, you requested {limit} output tokens "
    "and your prompt contains at least {least} input tokens, for a total of at least {over} tokens.",
]


def vllm(context, wording):
    """A `fault`: the prompt and the reply limit together must fit the context."""

    def fault(call):
        sent, limit = len(tokens(call.prompt)), call.body.get("max_tokens", 0)
        if sent + limit <= context:
            return None
        if "at least" in wording and limit > context:
            return refusal(400, f"max_tokens={limit} cannot be greater than max_model_len={context}.")
        sizes = {"total": sent + limit, "least": context + 1 - limit, "over": context + 1}
        return refusal(400, wording.format(context=context, sent=sent, limit=limit, **sizes))

    return fault


def azure(call):
    """A `fault`: only a deployment's route with its version exists."""
    url = urlsplit(call.path)
    found = url.path == "/openai/deployments/mine/chat/completions" and parse_qs(url.query).get("api-version")
    return None if found == ["2024-10-21"] else refusal(404, "Resource not found")


def gemini_limit(period, delay):
    details = [
        {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    error = {"code": 429, "message": "You exceeded your current quota.", "details": details}
    return Raw(429, json.dumps([{"error": error}]).encode())
