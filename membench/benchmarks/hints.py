"""Recognises which benchmark a file belongs to, for when another benchmark has refused it."""

import re
from pathlib import Path

from membench.benchmarks.reading.decoding import open_text
from membench.errors import InputError

_SNIFFED_CHARACTERS = 200_000
_FILE_NAMES = {
    "beam": ("chat.json", "*/chat.json", "*/*/chat.json", "chats/*/*/chat.json"),
    "longmemeval-v2": ("trajectories.jsonl", "haystacks"),
    "perltqa": ("perltmem*.json", "perltqa*.json"),
}
# The first match wins, so the general shapes come last.
_FIELDS = {
    "longmemeval": "haystack_sessions|haystack_session_ids|haystack_dates",
    "longmemeval-v2": "eval_function|accessibility_tree|state_index",
    "locomo": "speaker_a|dia_id|adversarial_answer|dialog",
    "beam": "batch_number|time_anchor|probing_questions|contradiction_resolution",
    "perltqa": "Reference Memory|profile_description|social_relationship",
    "custom": "messages|conversations|conversation_id|sessions",
}


def likely_benchmark(path: Path) -> str | None:
    try:
        if path.is_dir():
            named = (name for name, globs in _FILE_NAMES.items() if any(any(path.glob(g)) for g in globs))
            return next(named, None)
        with open_text(path) as text:
            head = text.read(_SNIFFED_CHARACTERS)
    except (InputError, OSError, ValueError):
        return None
    if path.suffix.lower() in {".csv", ".tsv"}:
        return "custom"
    return next((name for name, fields in _FIELDS.items() if re.search(rf'"(?:{fields})"\s*:', head)), None)
