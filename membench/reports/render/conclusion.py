"""Words a decision as one headline and one reason, and states the rule behind it."""

from dataclasses import dataclass

from membench.reports.analysis.race import progress
from membench.reports.decision.pairs import CHEAPER_SHARE, CHEAPER_USD, FASTER_S, Pairs
from membench.reports.decision.rule import JUDGE_FAILED, Decision
from membench.reports.model import Scorecard
from membench.reports.names import few, shortened
from membench.reports.render.bill import amount
from membench.reports.wording import counted, dollars, percent, points, seconds
from membench.scoring.metrics import metric

_LONGEST_OBSTACLE = 300  # Letters.


@dataclass(frozen=True)
class Conclusion:
    card: Scorecard
    decision: Decision
    pairs: Pairs

    def headline(self) -> str:
        if self.card.run.recording:
            return "A recorded example, which ranks nothing and picks nothing."
        decision, demo = self.decision, self.card.coverage == "smoke"
        if decision.pick:
            instead = ": send the whole history" if self.pairs.bills[decision.pick].history else ""
            headline = f"{'The rule would pick' if demo else 'Pick'} {few([decision.pick])}{instead}."
        elif decision.ground in ("untrusted", "none_left", "alone"):
            headline = "No pick."
        elif decision.ground == "tie" and not decision.awaits_judge:
            headline = f"A tie between {few(decision.finalists)}."
        else:
            level = any(self._score(name) == self._score(self._leader) for name in self._others)
            headline = f"Not settled: {few([self._leader])} {'shares the lead' if level else 'leads'} so far."
        return "Demo only, not advice. " * demo + headline

    def reason(self) -> str:
        judge = self._check if self.decision.awaits_judge else ""
        return " ".join(filter(None, [self._finding(), judge, self._ruled_out()]))

    def rule(self) -> str:
        return (
            "A system that leaks, fails an audit of isolation or deletion, or exceeds your limits is ruled "
            "out. A real lead is picked, unless a cheaper or faster system is shown to be at worst "
            f"{self._tolerance} behind, by its paired 95% interval. Cheaper means by {CHEAPER_SHARE:.0%} and "
            f"${CHEAPER_USD:.0f} a month, and faster by {FASTER_S:g} s at p95. Where neither is shown, or "
            "the run or its judge cannot be relied on, nothing is picked."
        )

    @property
    def _leader(self) -> str:
        return self.decision.leader or ""

    @property
    def _others(self) -> list[str]:
        return [name for name in self.decision.finalists if name != self._leader]

    @property
    def _tolerance(self) -> str:
        return f"{round(100 * self.pairs.tolerance, 6):g} points"

    def _finding(self) -> str:
        decision = self.decision
        match decision.ground:
            case "untrusted":
                reason = f"Do not rely on these scores: {shortened(decision.obstacle, _LONGEST_OBSTACLE)}."
                return self._check if decision.obstacle == JUDGE_FAILED else reason
            case "none_left":
                only_references = "The run has only references, which are never picked."
                return "No contender is left." if decision.ruled_out else only_references
            case "alone":
                return f"{self._scores(self._leader)}, and has no rival to be compared with."
            case "last_left":
                return f"{self._scores(self._leader)}, and is the only one that is not ruled out."
            case "unsettled":
                return self._unsettled()
            case "cost_unknown":
                unknown = few([name for name in decision.finalists if self.pairs.bills[name].usd is None])
                return f"{self._scores(self._leader)}. Cost would decide, but is unknown for {unknown}."
            case "tie":
                return (
                    f"{self._scores(decision.finalists[0])}. Each is at worst {self._tolerance} behind the "
                    "best, and neither cost nor speed clearly separates them, so take the easiest to run."
                )
        return self._why_chosen()

    def _why_chosen(self) -> str:
        decision, bills = self.decision, self.pairs.bills
        name, rival = decision.favoured or "", decision.rivals[0]
        lead = self.pairs.gap(name, rival)
        assert lead
        opening = self._against(name, rival)
        if decision.ground == "quality":
            race = self.card.disclosure.race
            when = f", settled {progress(race)}" if race and race.settled else ""
            return f"{opening}: a real lead, of at least {points(lead.at_worst)} points{when}."
        if decision.ground == "cost":
            theirs = "at least " * (bills[rival].usd is None) + dollars(bills[rival].known_usd)
            gain = f"costs {amount(bills[name])} a month, against {theirs}"
        else:
            ours, others = (seconds(self.card.system(each).latency["search"].p95) for each in (name, rival))
            gain = f"searches in {ours} at p95, against {others}"
        return f"{opening}. It is at worst {points(-lead.at_worst)} points behind, and {gain}."

    def _unsettled(self) -> str:
        rivals = self.decision.rivals
        lead = self.pairs.gap(self._leader, rivals[0])
        if lead is None:
            return f"{self._scores(self._leader)}, but shares no scored question with {few(rivals[:1])}."
        pair = lead.comparison
        opening = self._against(self._leader, rivals[0])
        if pair.withheld == "failures":
            return f"{opening}, but which is better depends on failed questions."
        sample = f"{counted(pair.n, 'scored question')} from {counted(pair.clusters, 'conversation')}"
        more = f" The same goes for {few(rivals[1:])}." if rivals[1:] else ""
        neither = f"neither a real lead nor a tie within {self._tolerance}"
        return f"{opening}. On {sample}, that shows {neither}.{more}"

    @property
    def _check(self) -> str:
        check = self.card.judging.check if self.card.judging else None
        unchecked = "The judge has not been checked, so it decides no pick."
        return shortened(check.summary, _LONGEST_OBSTACLE) if check else unchecked

    def _ruled_out(self) -> str:
        reasons = [f"{few([name])} {why}" for name, why in self.decision.ruled_out.items()]
        if len(reasons) > 2:
            reasons = [reasons[0], f"also {few(list(self.decision.ruled_out)[1:])}"]
        return f"Ruled out: {'; '.join(reasons)}." if reasons else ""

    def _scores(self, name: str, *rivals: str) -> str:
        """State a system's score, and once for all whether failures moved it or a rival's score."""
        headline = self.card.headline
        title = metric(headline.metric).title + ", lower is better" * headline.lower_is_better
        moved = any(self._score(each) != percent(self._reported(each)) for each in (name, *rivals))
        return f"{few([name])} scores {self._score(name)} ({title}{', failures as misses' * moved})"

    def _against(self, name: str, rival: str) -> str:
        return f"{self._scores(name, rival)} against {self._score(rival)} for {few([rival])}"

    def _score(self, name: str) -> str:
        """Return the score that the ranking goes by, in which a system's own failures are misses."""
        return percent(self.card.headline.failures_as_misses.get(name, self._reported(name)))

    def _reported(self, name: str) -> float:
        return self.card.system(name).metrics[self.card.headline.metric].value
