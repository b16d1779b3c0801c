"""Judges one answer: fills in the prompts, asks each model of the pass, and counts the votes."""

import re
from collections.abc import Callable
from functools import partial
from statistics import median_high, median_low
from typing import Any, Literal

from membench.errors import CallFailed, InputError, describe
from membench.models.interface import Models, Unreadable
from membench.records import Question
from membench.redaction import mask_embedded
from membench.scoring.interface import Judgment, Scale
from membench.scoring.prompts import (
    ASK_AGAIN,
    LENIENT_PROMPT,
    LONGEST_PREDICTION,
    check_template,
    fill,
    one_line,
    placeholders,
    shortened,
)
from membench.scoring.rules import Rules
from membench.scoring.verdicts import parse_rubric, parse_verdict
from membench.spec import JudgeSpec

JUDGE_TOKENS = 1024  # The longest reply a judge may give.
CORRECT_FROM = 0.5  # A graded answer counts as correct from this score up.
_CHARACTERS_PER_TOKEN = 4
ANSWERS_CUT = "characters the judge saw only the start and the end"


def judge_prompts(rules: Rules, spec: JudgeSpec) -> dict[str, str]:
    """Return every prompt that the pass can send, by name. An option with no effect is refused."""
    prompts = dict(rules.judge_prompts)
    comparing = [name for name in rules.comparing_prompts if name in prompts]
    if not comparing and (spec.style == "lenient" or spec.double_check):
        option = "A double check" if spec.double_check else "The lenient style"
        raise InputError(
            f"{option} does not apply to this benchmark, whose judge follows a rubric "
            "and compares no prediction with a gold answer. Leave the option out."
        )
    if spec.prompt is None:
        return prompts | dict.fromkeys(comparing if spec.style == "lenient" else (), LENIENT_PROMPT)
    if spec.style == "lenient":
        raise InputError("A judge prompt file replaces the lenient style. Choose one of the two.")
    replaced = comparing or list(rules.rubric_prompts)
    if not replaced:
        raise InputError("A judge prompt file does not apply to this benchmark. Leave the option out.")
    for name in replaced:
        check_template(spec.prompt, sorted(placeholders(prompts[name]) - {"question"}), "judge prompt")
    return prompts | dict.fromkeys(replaced, spec.prompt)


def longest_own_answer(rules: Rules, answer_tokens: int | None) -> int:
    """Return how many characters of a system's own answer the judge sees: as many as of the reader's."""
    return min(_CHARACTERS_PER_TOKEN * (answer_tokens or rules.answer_tokens), LONGEST_PREDICTION)


def judge_answer(
    rules: Rules,
    spec: JudgeSpec,
    models: Models,
    question: Question,
    answer: str,
    *,
    salt: str,
    longest: int = LONGEST_PREDICTION,
) -> Judgment:
    """Judge one answer. A failed call or unreadable reply leaves it unjudged, but `Halt` is raised."""
    panel = _Panel(rules, spec, models, salt, characters_cut=max(len(answer) - longest, 0))
    try:
        grade = rules.grade(question, shortened(answer, longest), panel)
    except CallFailed as error:
        return Judgment("unjudged", None, panel.votes, describe(error), panel.cost_usd, panel.split)
    verdict: Literal["correct", "wrong"] = "correct" if grade.score >= CORRECT_FROM else "wrong"
    return Judgment(verdict, grade, panel.votes, None, panel.cost_usd, panel.split)


def judging_notes(system: str, judgment: Judgment, longest: int = LONGEST_PREDICTION) -> list[str]:
    """List what to disclose if the judge was sent anything but its prompt and the whole answer."""
    notes = []
    if any(vote.get("characters_cut") for vote in judgment.votes):
        notes.append(f"Of an answer over {longest:,} {ANSWERS_CUT}, and {system} gave such an answer.")
    if any(vote.get("asked_again") for vote in judgment.votes):
        notes.append(
            f'After an unclear reply, the judge was asked again with this added: "{ASK_AGAIN.strip()}"'
        )
    return notes


class FixedJudge:
    """A `Judge` that calls no model: it gives one verdict, and notes the prompts that the rules ask for."""

    def __init__(self, right: bool) -> None:
        self._right = right
        self.prompts: set[str] = set()

    def verdict(self, prompt: str, *, question: str, gold: str, prediction: str) -> bool:
        self.prompts.add(prompt)
        return self._right

    def score(self, prompt: str, scale: Scale, *, item: str, **fields: str) -> float:
        self.prompts.add(prompt)
        return float(self._right)


class _Panel:
    """The `Judge` of one answer: asks each model of the pass and records its vote."""

    def __init__(
        self, rules: Rules, spec: JudgeSpec, models: Models, salt: str, *, characters_cut: int
    ) -> None:
        self._cut = {"characters_cut": characters_cut} if characters_cut else {}
        self._rules, self._spec, self._models, self._salt = rules, spec, models, salt
        self._prompts = judge_prompts(rules, spec)
        self._failure = ""
        self.votes: list[dict[str, Any]] = []
        self.cost_usd: float | None = 0.0
        self.split = False

    def verdict(self, prompt: str, *, question: str, gold: str, prediction: str) -> bool:
        directions = [{"question": question, "gold": gold, "prediction": prediction}]
        if self._spec.double_check and prompt in self._rules.comparing_prompts:
            directions.append({"question": question, "gold": prediction, "prediction": gold})
        return self._poll(prompt, None, directions, "binary", prediction) == 1

    def score(self, prompt: str, scale: Scale, *, item: str, **fields: str) -> float:
        return self._poll(prompt, item, [{"item": item, **fields}], scale, fields.get("prediction", ""))

    def _poll(
        self, name: str, item: str | None, directions: list[dict[str, str]], scale: Scale, prediction: str
    ) -> float:
        """Return the judges' median (for YES and NO, the majority), if no missing vote could move it."""
        parse = partial(parse_rubric if scale == "rubric" else parse_verdict, prediction=prediction)
        template = self._prompts[name]
        prompts = [
            fill(template, **{field: one_line(text) for field, text in fields.items()})
            for fields in directions
        ]
        again = fill(ASK_AGAIN, verdicts=_verdicts_asked_for(template, scale))
        cast: list[float] = []
        for seat, model in enumerate(self._spec.models):
            replies = [
                self._vote(
                    seat, model, prompt, again, parse, {"prompt": name, "item": item, "swapped": bool(turn)}
                )
                for turn, prompt in enumerate(prompts)
            ]
            values = [value for value in replies if value is not None]
            if len(values) == len(directions):
                cast.append(min(values))
                self.split |= len({*values, *cast}) > 1
        missing = len(self._spec.models) - len(cast)
        lowest, highest = median_low(cast + [0.0] * missing), median_high(cast + [1.0] * missing)
        if lowest != highest:
            raise CallFailed(self._failure if missing else "The judges are tied. Use an odd number of them.")
        return lowest

    def _vote(
        self,
        seat: int,
        model: str,
        prompt: str,
        again: str,
        parse: Callable[[str], float],
        about: dict[str, Any],
    ) -> float | None:
        """Get one model's vote. A reply that is no clear verdict is kept, and it is asked once more."""
        salt = f"{self._salt}/vote {seat}{' swapped' if about['swapped'] else ''}"
        vote = {"judge": mask_embedded(model), **about, **self._cut}
        raw, value = self._ask(model, prompt, parse, salt)
        self.votes.append(vote | {"reply": raw, "value": value})
        if value is None and raw is not None:
            raw, value = self._ask(model, prompt + again, parse, salt)
            self.votes.append(vote | {"asked_again": True, "reply": raw, "value": value})
        return value

    def _ask(
        self, model: str, prompt: str, parse: Callable[[str], float], salt: str
    ) -> tuple[str | None, float | None]:
        """Call the model once, and return its reply, if one came, and its verdict, if it has one."""
        value: float | None = None
        raw: str | None = None
        try:
            reply = self._models.chat(
                model, prompt, parse=parse, max_tokens=JUDGE_TOKENS, role="judge", salt=salt
            )
        except Unreadable as error:
            raw, self._failure = error.reply.raw, describe(error)
            self._spend(error.reply.cost_usd)
        except CallFailed as error:
            self._failure = describe(error)
        else:
            raw = reply.raw
            self._spend(reply.cost_usd)
            if reply.truncated and len(raw.split()) > 1:
                self._failure = "The judge ran out of tokens before it had finished."
            else:
                value = reply.value
        return raw, value

    def _spend(self, usd: float | None) -> None:
        self.cost_usd = None if usd is None or self.cost_usd is None else self.cost_usd + usd


def _verdicts_asked_for(template: str, scale: Scale) -> str:
    if scale == "rubric":
        return "1, 0.5 or 0"
    own_words = re.search(r"\b(?:WRONG|INCORRECT)\b", template)
    return f"CORRECT or {own_words[0]}" if own_words and "YES" not in template else "YES or NO"
