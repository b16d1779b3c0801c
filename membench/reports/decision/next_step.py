"""Works out the one thing to do after a decision, with its cost, within the data that exists."""

import math
import re
from dataclasses import dataclass, field
from typing import Literal

from membench import __version__
from membench.benchmarks.protocol import DRAFTED, MOST_GENERATED
from membench.reports.analysis.doubts import failed_judge_test
from membench.reports.analysis.figures import known_benchmark
from membench.reports.costs import priced_usd
from membench.reports.decision.pairs import Lead, Pairs
from membench.reports.decision.rule import NONE_LEFT_IS_RIGHT, SAFETY_CHECKS, UNVERIFIED, Decision
from membench.reports.model import Disclosure, Scorecard, System
from membench.reports.names import few
from membench.reports.wording import counted, dollars, listed, resume_command
from membench.scoring.judge_probes import MOST_PLAIN_PROBES
from membench.scoring.statistics import FEW_CLUSTERS, error_of_interval, times_for_level, times_to_show
from membench.scoring.stopping import level_at

_PART_USED = re.compile(r": (\d[\d,]{0,14}) of (\d[\d,]{0,14}) (questions|cases)$")
_WIDEST_TOLERANCE = 10  # Points. Nobody would call a system that may be further behind nearly as good.
_LIKELY_GAP = 0.1  # A small sample's larger gap is probably luck, so it is not counted on.
_GENERATED_SIZE = "size"  # The option that says how many conversations a benchmark generates.
_POOR_SCORE = 0.5
_SAME_DEPTH = 1.1  # Up to this many times the questions for each conversation is rounding.

Kind = Literal[
    "more_questions",  # The data holds them: see `questions` and `conversations`.
    "more_data",  # It holds no more.
    "set_tolerance",
    "enter_prices",
    "enter_history",
    "check_judge",
    "change_judge",
    "add_judge",
    "add_system",
    "raise_limits",
    "resume",
    "repeat",
    "whole_run",
    "read_failures",
    "real_data",
    "audit",
    "adopt",
]


@dataclass(frozen=True)
class NextStep:
    kind: Kind
    text: str
    # The size to reach, counting what the run has. None is all that the data holds.
    questions: int | None = None
    conversations: int | None = None
    tolerance: float | None = None  # Points.
    cost_usd: float | None = None  # Further model calls, at list prices. None is unknown.
    sizes: dict[str, int] = field(default_factory=dict)  # The settings that extend the run to that size.


def can_extend(card: Scorecard) -> bool:
    """Say whether a stored run can be extended. One from elsewhere or from another release cannot."""
    same_rules = card.disclosure.membench_version.split(".")[:2] == __version__.split(".")[:2]
    return (
        same_rules and card.run.kind == "bake-off" and card.run.state == "finished" and not card.run.imported
    )


def next_step(card: Scorecard, decision: Decision, pairs: Pairs, *, stored: bool) -> NextStep:
    """Choose the one thing to do next. `stored` is false for a file, which cannot be resumed or rejudged."""
    if card.disclosure.filtered:
        return NextStep("whole_run", "Decide on the whole run, not on this filtered part of it.", cost_usd=0)
    if decision.ground == "untrusted" and not card.run.recording:
        return _remedy(card, decision, stored)
    if card.coverage in ("smoke", "recording"):
        return NextStep("real_data", "Run the same systems on a real benchmark, or on your own data.")
    if (
        decision.ground == "none_left"
        and decision.ruled_out
        and not any(s.leaks or s.audit for s in card.systems)
    ):
        return NextStep("raise_limits", "Raise your limits, or run another system.")
    if decision.ground == "alone" and card.run.kind == "answers":
        return NextStep(
            "add_system", "Score another system's answers to these questions, and compare the two."
        )
    if decision.ground in ("alone", "none_left"):
        how = _extending(
            card, stored and all(each.name != "hybrid" for each in card.systems), "--adapter hybrid"
        )
        return NextStep("add_system", f"Add a system to compare, such as hybrid, which needs no key{how}.")
    if decision.awaits_judge and (stored or decision.ground != "unsettled"):  # A new run checks its judge.
        return _check_judge(card, stored)
    if decision.ground == "unsettled":
        return _step_to_settle(card, decision, pairs, stored)
    if decision.ground == "cost_unknown":
        name = next(name for name in decision.finalists if pairs.bills[name].usd is None)
        needs = listed(pairs.bills[name].lacks)
        return NextStep("enter_prices", f"For {few([name])}, enter {needs}: `membench bill`.", cost_usd=0)
    if card.disclosure.outcome_basis == "evidence":
        return NextStep("add_judge", "Confirm it with a reader and a judge: this run scored only retrieval.")
    chosen = [decision.pick] if decision.pick else decision.finalists
    best = card.system(chosen[0]).metrics[card.headline.metric].value
    if (1 - best if card.headline.lower_is_better else best) < _POOR_SCORE:
        text = "Even the best misses most questions, so read why it failed before you adopt it."
        return NextStep("read_failures", text, cost_usd=0)
    if (history := pairs.bills[chosen[0]].history) and not history.entered:
        text = (
            "Its bill grows with the history, so enter how long yours get: `membench bill RUN --history N`."
        )
        return NextStep("enter_history", text, cost_usd=0)
    if unaudited := [name for name in chosen if unproven_checks(card.system(name))]:
        text = f"Before you ship {few(unaudited)}, test its isolation and deletion: `membench audit`."
        return NextStep("audit", text)
    return NextStep("adopt", "Keep this scorecard as the baseline, and test changes with `membench gate`.")


def unproven_checks(system: System) -> list[str]:
    """List the safety checks, other than the optional `forget`, that a contender has not passed."""
    checks = system.audit.checks if system.audit else {}
    passed = {name for name, check in checks.items() if check.result == "pass"} | {"forget"}
    return [name for name in SAFETY_CHECKS if name not in passed and system.role == "contender"]


def _remedy(card: Scorecard, decision: Decision, stored: bool) -> NextStep:
    """Choose the step that would make unreliable scores reliable."""
    if decision.obstacle == UNVERIFIED:
        return NextStep("repeat", "Ask for the file as it was exported, or repeat the run.")
    if card.run.state != "finished":
        return _resume(card, stored, "to finish it")
    how = f": `membench rejudge {card.run.id} --judge-model MODEL`" * stored
    if failed_judge_test(card):
        return NextStep("change_judge", f"Judge the same answers with a stronger model{how}.")
    if any(system.counts.error + system.counts.unjudged for system in card.systems):
        return _resume(card, stored, "to retry what failed")
    if decision.obstacle == NONE_LEFT_IS_RIGHT:
        return NextStep(
            "add_system", f"Mend what rules out {few(list(decision.ruled_out))}, or run another system."
        )
    if card.disclosure.outcome_basis != "judge" and card.run.kind == "answers":
        return NextStep("change_judge", f"Have a model judge these answers{how}.")
    if card.disclosure.outcome_basis != "judge":
        return NextStep("add_judge", "Run it again with a reader and a judge.")
    return NextStep("read_failures", "Read a few of the answers, to see what went wrong.", cost_usd=0)


def _resume(card: Scorecard, stored: bool, purpose: str) -> NextStep:
    if not stored or card.run.imported:
        return NextStep("resume", f"Have the run resumed where it is stored, {purpose}.")
    return NextStep(
        "resume", f"Resume the run {purpose}: `{resume_command(card.run.id, card.run.stop_reason)}`."
    )


def _check_judge(card: Scorecard, stored: bool) -> NextStep:
    if not stored:
        return NextStep("repeat", "Repeat the run here, which checks the judge, or have its owner check it.")
    if card.run.imported:
        how = f"`membench rejudge {card.run.id} --judge-model MODEL`"
        return NextStep(
            "change_judge", f"Judge the answers with a model of your own, which is checked: {how}."
        )
    verdicts = sum(system.counts.correct + system.counts.wrong for system in card.systems)
    judging = _list_cost(card, "judge")
    cost = None if judging is None or not verdicts else judging * MOST_PLAIN_PROBES / verdicts
    price = f", for about {dollars(cost)}" if cost else ""
    how = f"`membench report-card --run {card.run.id}`"
    text = f"Check the judge on {MOST_PLAIN_PROBES} answers{price}: {how}."
    return NextStep("check_judge", text, cost_usd=cost)


def _extending(card: Scorecard, stored: bool, flags: str) -> str:
    """Return the command that extends the run with these flags, after a colon, or "" if none can."""
    return f": `membench run --extend {card.run.id} {flags}`" if stored and can_extend(card) else ""


def _step_to_settle(card: Scorecard, decision: Decision, pairs: Pairs, stored: bool) -> NextStep:
    """Choose the step that would settle a comparison that shows neither a lead nor a tie."""
    leader, race = decision.leader or "", card.disclosure.race
    leads = {name: lead for name in decision.rivals if (lead := pairs.gap(leader, name))}
    if len(leads) < len(decision.rivals) or any(
        lead.comparison.withheld or _gap_is_failures(card, leader, name, lead) for name, lead in leads.items()
    ):
        return _resume(card, stored, "to retry what failed")
    if race and race.done < len(race.order):
        return _resume(card, stored, "to go on to the other conversations")
    asked = max(1, card.system(leader).counts.selected // max(card.disclosure.repeats, 1))
    had = max(1, *(lead.comparison.clusters for lead in leads.values()))
    looks = card.disclosure.looks  # The next verdict on these questions faces a stricter test.
    times = max(_times_needed(pairs, leader, *each) for each in leads.items())
    wanted = _rounded_up(asked * times * times_for_level(level_at(looks + 1), level_at(looks)))
    limited_to, questions = _part_used(card.disclosure, "questions")
    used, cases = _part_used(card.disclosure, "cases")
    if limited_to < questions or used < cases:
        per_case = asked * questions / limited_to / (used if used < cases else had)
        return _more_questions(card, (asked, had), wanted, per_case, (used, cases), stored)

    # Every rival would be shown to be behind or near with this tolerance.
    tolerance = math.ceil(-100 * min(_nearness(pairs, leader, name) for name in leads))
    dataset = card.disclosure.dataset
    conversations = max(FEW_CLUSTERS, math.ceil(had * wanted / asked))
    if _GENERATED_SIZE in dataset.options and conversations <= MOST_GENERATED:
        cost = _further_cost(card, False, wanted / asked, conversations / had)
        option = f"{_GENERATED_SIZE}={conversations}"
        text = f"Run it again with the benchmark's option {option}. {_cost_sentence(cost)}"
        return NextStep("more_data", text, wanted, conversations, cost_usd=cost)
    if (benchmark := known_benchmark(dataset.name)) and benchmark.needs_data:
        # A larger draft numbers its people and plants its facts afresh, so no result can be taken over.
        reusable = stored and not any(note.startswith(DRAFTED) for note in dataset.notes)
        cost = _further_cost(card, reusable, wanted / asked, conversations / had)
        how = _extending(card, reusable, "--data FILE" + f" --limit {wanted}" * bool(card.disclosure.limit))
        size = f"about {wanted:,} questions from {counted(conversations, 'conversation')}"
        then = f"extend the run{how}" if how else "run it again"
        text = f"Grow your data to {size}, and {then}. {_cost_sentence(cost)}"
        return NextStep("more_data", text, wanted, conversations, cost_usd=cost)
    if tolerance > _WIDEST_TOLERANCE:
        return NextStep("real_data", "The data holds no more questions. Compare them on your own data.")
    text = (
        f"The data holds no more questions. If you could live with {tolerance} points less at worst, "
        f"set `--tolerance {tolerance}` in `membench bill`, and price or speed decides."
    )
    return NextStep("set_tolerance", text, tolerance=tolerance, cost_usd=0)


def _gap_is_failures(card: Scorecard, leader: str, rival: str, lead: Lead) -> bool:
    """Whether the two have enough errors and unjudged answers to account for all of the gap."""
    counts = [card.system(name).counts for name in (leader, rival)]
    failed = sum(each.error + each.unjudged for each in counts)
    scorable = counts[0].selected - counts[0].nothing_to_find
    return failed > 0 and failed >= round(abs(lead.difference) * scorable)


def _nearness(pairs: Pairs, leader: str, rival: str) -> float:
    """Return the worst-case gap of whichever of the two a wider tolerance would favour."""
    lead = pairs.gap(leader, rival) if pairs.better_deal(leader, rival) else pairs.gap(rival, leader)
    return lead.at_worst if lead else -1.0


def _times_needed(pairs: Pairs, leader: str, rival: str, lead: Lead) -> float:
    """Return how many times the questions would show the likelier of a real lead and a tie."""
    pair = lead.comparison
    differing = (pair.a_better + pair.b_better) / max(pair.n, 1)
    error = error_of_interval(pair.high - pair.low, pair.n, pair.clusters, differing)
    gap = min(abs(lead.difference), max(abs(lead.difference) - error, _LIKELY_GAP))
    near = pairs.tolerance + (gap if pairs.better_deal(leader, rival) else -gap)
    return max(1.5, times_to_show(error, max(gap, near, 0.005)))


def _rounded_up(questions: float) -> int:
    step: int = 10 ** max(1, len(str(math.ceil(questions))) - 2)
    return math.ceil(questions / step) * step


def _more_questions(
    card: Scorecard,
    sample: tuple[int, int],
    wanted: int,
    per_case: float,
    cases_used: tuple[int, int],
    stored: bool,
) -> NextStep:
    """Advise how many more of the data's questions to ask, and from how many conversations.

    `sample` is the questions and conversations so far, and `cases_used` the cases taken and available.
    """
    (asked, had), (used, cases) = sample, cases_used
    if used < cases:
        conversations = min(cases, max(used, FEW_CLUSTERS, math.ceil(wanted / per_case)))
        available = round(per_case * cases)
    else:
        available = round(per_case * had)
        # Where a conversation has about one question, each new question brings another.
        conversations = round(had * min(wanted, available) / asked) if 2 * had > asked > FEW_CLUSTERS else had
    limit = wanted if wanted < available else None
    cap = conversations if used < cases and conversations < cases else None
    cost = _further_cost(card, stored, min(wanted, available) / asked, conversations / had)
    source = f" from {'all ' * (cap is None)}{conversations:,} conversations" * (used < cases)
    size = f"{limit:,} questions" if limit else "every question"
    outlook = (
        "If the gap holds, that should settle it" if limit else "A gap this small may stay open even then"
    )
    # With more conversations, their number of questions is only an estimate.
    sizes = {"limit": limit or (available if used == cases else _rounded_up(2 * available))}
    sizes |= {"max_cases": cap or cases} if used < cases else {}
    how = _extending(card, stored, " ".join(f"--{name.replace('_', '-')} {n}" for name, n in sizes.items()))
    text = f"Ask {size}{source}{how}. {outlook}. {_cost_sentence(cost)}"
    return NextStep("more_questions", text, limit, cap, cost_usd=cost, sizes=sizes)


def _further_cost(
    card: Scorecard, stored: bool, times_questions: float, times_conversations: float
) -> float | None:
    asking, writing = _list_cost(card, "search", "answer", "judge"), _list_cost(card, "ingest")
    if asking is None or writing is None:
        return None
    if not (stored and can_extend(card)):
        return asking * times_questions + writing * times_conversations
    # New questions on an old conversation need its memory, which is gone unless it was kept.
    kept = (card.disclosure.spec or {}).get("keep")
    again = times_questions > _SAME_DEPTH * times_conversations and not kept
    return asking * max(0, times_questions - 1) + writing * (max(0, times_conversations - 1) + again)


def _list_cost(card: Scorecard, *phases: str) -> float | None:
    usage = [used for system in card.systems for phase, used in system.usage.items() if phase in phases]
    costs = [None if used.hidden or used.unpriced_calls else priced_usd(used) for used in usage]
    return None if None in costs else sum(filter(None, costs))


def _cost_sentence(cost: float | None) -> str:
    if cost is None:
        return "Part of its cost is unknown."
    return f"It costs about {dollars(cost)} more." if cost else "It costs nothing."


def _part_used(disclosure: Disclosure, unit: str) -> tuple[int, int]:
    """Return how many questions or cases the run took, and of how many. (1, 1) if it took them all."""
    found = [match for text in disclosure.narrowed if (match := _PART_USED.search(text)) and match[3] == unit]
    if not found:
        return 1, 1
    return max(1, int(found[-1][1].replace(",", ""))), max(1, int(found[0][2].replace(",", "")))
