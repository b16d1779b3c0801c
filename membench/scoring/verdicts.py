"""Reads a judge's verdict from its reply. A reply that leaves any doubt is rejected, never guessed at.

A verdict counts where it is a line of its own, follows a label such as "Verdict:", is the reply's last
sentence, or opens the reply. All those found must agree.
"""

import json
import re
from collections.abc import Mapping

_LABEL = (
    r"(?:(?:the|my|final|overall) )*(?:verdict|answer|score|label|grade|result|judge?ment|decision|rating)"
)
_THEREFORE = r"(?:so|thus|hence|therefore|overall),? "
_LABELLED = rf"(?:{_THEREFORE})?{_LABEL}(?: ?[:=–—-] ?| is:? )"
_CONCLUSION = rf"(?:^|[,;] ){_THEREFORE}(?:{_LABELLED})?"
_ASIDE = r"(?:[,;:]| [–—(-]|[–—]|[.!] )"
_TAG = re.compile(r"</?\w+>|```\w*|\\(?:boxed|text)")
_DECORATION = re.compile(r"[*_`#>\"“”$\[\]{}✅❌]|(?<!\w)['‘’]|['‘’](?!\w)")
_SENTENCE_BREAK = re.compile(r"(?<=[.!?)]) ")
_SECOND_THOUGHTS = re.compile(
    r"\b(?:wait|hmm+|maybe|perhaps|let me|let's|on (?:second thought|reflection)|at first|not sure|unsure)\b"
    r"|[,.] actually\b|(?:[?,:]|\b(?:but|and|or|if|the))$",
    re.IGNORECASE,
)
_DENIES = re.compile(
    r"\b(?:but|however|incorrect|wrong|fails|(?:not|isn't|doesn't) (?:correct|right|match|pass))\b",
    re.IGNORECASE,
)
_QUOTES_A_FIELD = re.compile(r"(?:^gold answer|^prediction|\b(?:says|is|not)): ", re.IGNORECASE)
_AFFIRMS = re.compile(r"\b(?:it|prediction)(?: is|'s) (?:correct|right)(?:[.!]|$)", re.IGNORECASE)


class _VerdictParser:
    def __init__(self, values: Mapping[str, float], opening_ends: str, wanted: str) -> None:
        self.values, self.wanted = values, wanted
        word = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
        token = rf"\(?({word})(?!\w|[.,/]\d)\)?"
        self.alone = re.compile(rf"{token}[.!]*", re.IGNORECASE)
        self.labelled = re.compile(rf"(?:- )?{_LABELLED}{token}(?:[.!]*$|{_ASIDE})", re.IGNORECASE)
        self.concluded = re.compile(rf"{_CONCLUSION}{token}[.!]*$", re.IGNORECASE)
        self.opening = re.compile(rf"{token}{opening_ends}", re.IGNORECASE)
        self.choice = re.compile(rf"(?<![\w.])({word})(?:,? or |,? and |, | ?[/|] ?)({word})(?!\w| \w)", re.I)

    def read(self, reply: str) -> float:
        lines = _plain_lines(reply)
        found = self._stated(lines) if lines else set()
        if len(found) != 1:
            problem = "contradicts itself" if found else f"does not end with {self.wanted}"
            raise ValueError(f"the reply {problem}")
        return found.pop()

    def _stated(self, lines: list[str]) -> set[float]:
        sentences = [sentence for line in lines for sentence in _SENTENCE_BREAK.split(line)]
        closing = self._closing(lines[-1], sentences[-1])
        matches = [closing, self.opening.match(lines[0])]
        matches += [self.alone.fullmatch(line) for line in (lines[0], *lines[-2:])]
        matches += [self.labelled.match(sentence) for sentence in sentences]
        found = {self.values[match[1].lower()] for match in matches if match}
        if closing is None and len(found) == 1 and self._wavers(lines, next(iter(found))):
            return set()
        return found

    def _closing(self, line: str, sentence: str) -> re.Match[str] | None:
        # "Is the year right? Yes." may be a step in a deliberation that was cut short.
        clause = sentence if _QUOTES_A_FIELD.search(sentence) else sentence.rpartition(": ")[2]
        emphatic = self.alone.fullmatch(clause) if clause == clause.upper() else None
        labelled = self.labelled.fullmatch(sentence)
        return self.alone.fullmatch(line) or labelled or self.concluded.search(sentence) or emphatic

    def _offers_choice(self, text: str) -> bool:
        return any(a.lower() != b.lower() for a, b in self.choice.findall(text))

    def _wavers(self, lines: list[str], value: float) -> bool:
        """Whether the text around a verdict that does not close the reply casts doubt on it."""
        text = " ".join(lines)
        if _SECOND_THOUGHTS.search(text) or self._offers_choice(text):
            return True
        later = [self.opening.match(part + ",") for line in lines for part in _SENTENCE_BREAK.split(line)]
        others = [match[1] for match in later if match] + re.findall(r"\b(?:YES|NO)\b", text)
        if any(self.values.get(word.lower(), value) != value for word in others):
            return True
        return bool(_DENIES.search(text) if value == 1 else value == 0 and _AFFIRMS.search(text))


_BINARY = _VerdictParser({"yes": 1.0, "no": 0.0}, rf"(?:{_ASIDE}|\.,)", "YES or NO")
# "1." and "1:" open a numbered list more often than they give a score.
_RUBRIC = _VerdictParser(
    {"1": 1.0, "1.0": 1.0, "0.5": 0.5, ".5": 0.5, "0.50": 0.5, "0": 0.0, "0.0": 0.0},
    r"(?:,| [–—(-])",
    "1, 0.5 or 0",
)


def parse_verdict(reply: str) -> float:
    """1 for YES and 0 for NO. Raises ValueError for anything else."""
    return _BINARY.read(reply)


def parse_rubric(reply: str) -> float:
    """1, 0.5 or 0. Raises ValueError for anything else."""
    return _RUBRIC.read(reply)


def _plain_lines(reply: str) -> list[str]:
    text = _TAG.sub("\n", reply)
    lines = _json_verdicts(text) or text.splitlines()
    plain = (" ".join(_DECORATION.sub("", line).split()) for line in lines)
    return [line for line in plain if any(map(str.isalnum, line))]


def _json_verdicts(text: str) -> list[str]:
    """The verdict fields of a reply that is one JSON object, so that its other fields cannot mislead."""
    if not text.lstrip().startswith("{"):
        return []
    try:
        fields = json.loads(text, object_pairs_hook=list)
    except (ValueError, RecursionError):
        return []
    names = re.compile(rf"{_LABEL}|correct", re.IGNORECASE)
    return [f"Verdict: {value}" for name, value in fields if names.fullmatch(name.replace("_", " "))]
