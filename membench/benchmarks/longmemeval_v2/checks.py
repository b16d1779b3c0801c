"""Parses a question's `eval_function`, and implements the four functions that need no judge."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# The two functions that ask a judge, and the prompt of each.
JUDGED = {"llm_abstention_checker": "false_premise", "llm_gotchas_checker": "gotcha"}

_BOX = "\\boxed{"
_SWITCHES = {"lower", "normalize_hyphen", "strip_punct", "require_non_empty"}
_FILLER = re.compile(r"AND|FINAL|(?:ANSWER|CHOICE|LETTER|OPTION)S?")


@dataclass(frozen=True)
class EvalFunction:
    """A question's evaluation function and its options. The fields are named as the data's options are."""

    name: str
    lower: bool = True
    normalize_hyphen: bool = True
    strip_punct: bool = True
    require_non_empty: bool = True
    separators: tuple[str, ...] = (",", ";")
    strip_chars: str = "."

    def passes(self, response: str, gold: str) -> bool:
        """Apply one of the functions that need no judge."""
        answer = final_answer(response)
        return not is_unknown(answer) and _MATCHERS[self.name](self, answer, gold)

    def phrases(self, gold: str) -> list[str]:
        """Return the parts of the gold answer that an answer must hold.

        Only the phrase functions have any.
        """
        if not self.name.startswith("norm_"):
            return []
        pieces = re.split("|".join(map(re.escape, self.separators)), gold) if self.separators else [gold]
        return [piece for piece in pieces if _normalise(self, piece)]


def parse_check(text: str) -> EvalFunction:
    """Read `name|key=value|...`. Raises ValueError for anything that could not be scored by its rule."""
    name, *parts = (part.strip() for part in text.split("|"))
    if name not in _MATCHERS and name not in JUDGED:
        raise ValueError(f"the eval_function {name!r} is none of {', '.join([*_MATCHERS, *JUDGED])}")
    options: dict[str, Any] = {}
    for part in filter(None, parts):
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if key in _SWITCHES and value.lower() in {"true", "false"}:
            options[key] = value.lower() == "true"
        elif key == "separators" and equals:
            listed = value.startswith("[") and value.endswith("]")
            try:
                options[key] = tuple(map(str, json.loads(value)) if listed else "".join(value.split()))
            except RecursionError:
                raise ValueError("the eval_function's separators are nested too deeply") from None
        elif key == "strip_chars" and equals:
            options[key] = value
        elif not equals or key in _SWITCHES or name.startswith("norm_"):  # The others ignore unknown options.
            raise ValueError(f"the eval_function has an option that is not understood: {part!r}")
    return EvalFunction(name, **options)


def final_answer(response: str) -> str:
    """Return the content of the last box, even an unclosed one, or else the whole response."""
    _, box, rest = response.rpartition(_BOX)
    if not box:
        return response.strip()
    depth = 1
    for brace in re.finditer("[{}]", rest):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            rest = rest[: brace.start()]
            break
    return rest.strip() or response.strip()


def is_unknown(answer: str) -> bool:
    return answer.strip().lower() == "unknown"


def _normalise(check: EvalFunction, text: str) -> str:
    text = re.sub("[-_,;]" if check.normalize_hyphen else "[,;]", " ", text.lower() if check.lower else text)
    return " ".join((re.sub(r"[^\w\s]", "", text) if check.strip_punct else text).split())


def _has_phrases(check: EvalFunction, answer: str, gold: str, *, ordered: bool = False) -> bool:
    phrases = [_normalise(check, phrase) for phrase in check.phrases(gold)]
    rest = _normalise(check, answer)
    if check.require_non_empty and not (rest and phrases):
        return False
    for phrase in phrases:
        found = re.search(rf"\b{re.escape(phrase)}\b", rest)
        if not found:
            return False
        if ordered:
            rest = rest[found.end() :]
    return True


def _is_choice(check: EvalFunction, answer: str, gold: str) -> bool:
    # The official function opens a box once more, whatever its case.
    inner = re.search(r"\\boxed\{([^}]*)\}", answer.lower())
    choice = re.sub(r"(?i)\b(?:choice|option)\b", "", inner[1] if inner else answer)
    choice = "".join(mark for mark in choice if mark not in check.strip_chars).strip().upper()
    return choice == gold.strip().upper() and (bool(choice) or not check.require_non_empty)


def _is_choice_set(check: EvalFunction, answer: str, gold: str) -> bool:
    def letters(text: str) -> set[str]:
        return set(
            "".join(word for word in re.findall("[A-Z]+", text.upper()) if not _FILLER.fullmatch(word))
        )

    chosen = letters(answer)
    return chosen == letters(gold) and (bool(chosen) or not check.require_non_empty)


_MATCHERS: dict[str, Callable[[EvalFunction, str, str], bool]] = {
    "norm_phrase_set_match": _has_phrases,
    "norm_phrase_set_match_ordered": lambda *given: _has_phrases(*given, ordered=True),
    "mc_choice_match": _is_choice,
    "mc_choice_set_match": _is_choice_set,
}
