"""Reads a judge's verdict from its reply. A reply that leaves any doubt is rejected, never guessed at.

A verdict counts where it is a line of its own, follows a label such as "Verdict:", is the reply's last
sentence, or opens the reply. All those found must agree. What the reply quotes is no verdict.
"""

import json
import re
from collections.abc import Mapping

from membench.scoring.quotations import without_echoes, without_quotations, words_and_numbers

_LABEL = (
    r"(?:(?:the|my|final|overall) )*(?:verdict|answer|score|label|grade|result|judge?ment|decision|rating)"
)
_THEREFORE = r"(?:so|thus|hence|therefore|overall),? "
_LABELLED = rf"(?:{_THEREFORE})?(?:{_LABEL}(?: ?[:=–—-] ?| is:? )|correct: ?)"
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
_HARMLESS = r",? (?:it |also |only |just )*(?:adds|is (?:worded|phrased|formatted)|(?:in|uses) other words)\b"
_NOT_NEGATED = r"(?<!\bno )(?<!\bnot )(?<!n't )(?<!\bwithout )(?<!\bnothing )"
_DENIES = re.compile(
    rf"\b(?:(?:but|however)(?!{_HARMLESS})|(?:not|isn't|doesn't) (?:correct|right|match|pass|the same)"
    rf"|{_NOT_NEGATED}(?:incorrect|wrong|fails|contradicts?|differs|omits|conflicts|disagrees))\b",
    re.IGNORECASE,
)
_QUOTES_A_FIELD = re.compile(r"(?:^gold answer|^prediction|\b(?:says|is|not)): ", re.IGNORECASE)
_AFFIRMS = re.compile(
    r"\b(?:it|prediction)(?: is|'s) (?:correct|right)(?:[.!]|$)"
    r"|\b(?:is|are|see) no (?:\w+ )?(?:differences?|contradictions?|conflicts?|discrepancy|errors?)\b"
    r"|\b(?:it|prediction) (?:matches|agrees with|is the same as|does(?: not|n't) (?:contradict|differ from))"
    r" the gold(?: answer)?(?:[.!]|$)",
    re.IGNORECASE,
)
_JUDGED = r"(?:[Tt]he (?:\w+ )?(?:prediction|answer|response)|[Ii]t) is "
# In a sentence these are ordinary words, so there they count only in capitals.
_CORRECT_OR_WRONG = re.compile(
    rf"(?:{_JUDGED}(?=\w+[.!]*$))?\b(CORRECT|INCORRECT|WRONG)\b(?!:)"
    rf"|(?i:^(?:{_LABEL}: ?)?(correct|incorrect|wrong)(?=[.!]*$))"
)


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

    def read(self, reply: str, prediction: str) -> float:
        lines = _plain_lines(reply)
        if len(lines) == 1 and (alone := self.alone.fullmatch(lines[0])):
            return self.values[alone[1].lower()]
        if fields := _json_verdicts(reply):
            copied = words_and_numbers(reply) == words_and_numbers(prediction)
            return self._only(set() if copied else self._stated(_plain_lines("\n".join(fields))))
        unquoted = without_quotations(reply, prediction)
        stated = self._stated(_plain_lines(unquoted))
        # No prediction gains by a closing 0, so that stands even if the prediction has the same words.
        predicted = {self.values.get(word) for word in words_and_numbers(_as_yes_or_no(prediction.upper()))}
        if lines and self._line_value(lines[-1]) == 0 and stated - {0} <= predicted:
            return 0.0
        own = without_quotations(without_echoes(reply, prediction), prediction)
        value = self._only(self._stated(_plain_lines(own)))
        # A prediction could hold the judge's likely words of refusal in order to have them taken out.
        if value > min(stated, default=0):
            raise ValueError("the reply contradicts itself")
        return value

    def _only(self, found: set[float]) -> float:
        if len(found) != 1:
            problem = "contradicts itself" if found else f"does not end with {self.wanted}"
            raise ValueError(f"the reply {problem}")
        return found.pop()

    def _line_value(self, line: str) -> float | None:
        match = self.alone.fullmatch(line) or self.labelled.fullmatch(line)
        return self.values[match[1].lower()] if match else None

    def _stated(self, lines: list[str]) -> set[float]:
        if not lines:
            return set()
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


def parse_verdict(reply: str, prediction: str = "") -> float:
    """Read a reply as 1 for YES or CORRECT, or 0 for NO or WRONG. Raises ValueError for anything else."""
    return _BINARY.read(reply, prediction)


def parse_rubric(reply: str, prediction: str = "") -> float:
    """Read a reply as 1, 0.5 or 0. Raises ValueError for anything else."""
    return _RUBRIC.read(reply, prediction)


def _plain_lines(reply: str) -> list[str]:
    plain = (" ".join(_DECORATION.sub("", line).split()) for line in _TAG.sub("\n", reply).splitlines())
    return [_as_yes_or_no(line) for line in plain if any(map(str.isalnum, line))]


def _as_yes_or_no(line: str) -> str:
    def replaced(match: re.Match[str]) -> str:
        word = match[1] or match[2]
        return ("Verdict: " if match[0] != word else "") + ("YES" if word.lower() == "correct" else "NO")

    return _CORRECT_OR_WRONG.sub(replaced, line)


def _json_verdicts(reply: str) -> list[str]:
    """Return only the verdict fields of a reply that is one JSON object, so that no other can mislead."""
    text = _TAG.sub(" ", reply)
    if not text.lstrip().startswith("{"):
        return []
    try:
        fields = json.loads(text, object_pairs_hook=list)
    except (ValueError, RecursionError):
        return []
    names = re.compile(rf"{_LABEL}|(?:is )?correct", re.IGNORECASE)
    return [
        f"Verdict: {('YES' if value else 'NO') if isinstance(value, bool) else value}"
        for name, value in fields
        if names.fullmatch(name.replace("_", " "))
    ]
