"""Estimates tokens offline, the same way for every system, so that nothing downloads a tokenizer."""

_BYTES_PER_TOKEN = 4
TOKEN_ESTIMATE = f"UTF-8 bytes / {_BYTES_PER_TOKEN}, rounded up"


def estimate_tokens(text: str) -> int:
    return tokens_in_bytes(size_in_bytes(text))


def size_in_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def tokens_in_bytes(size: int) -> int:
    return -(-size // _BYTES_PER_TOKEN)


def truncate_to_tokens(text: str, tokens: int) -> str:
    """The longest start of `text` that is estimated at no more than `tokens`."""
    return text.encode(errors="replace")[: max(tokens, 0) * _BYTES_PER_TOKEN].decode(errors="ignore")
