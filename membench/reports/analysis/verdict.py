"""Words what the scores alone show, in at most two lines. The pick and the next step are the brief's."""

from collections.abc import Sequence

from membench.reports.analysis.race import progress
from membench.reports.analysis.ranking import Ranking
from membench.reports.model import Comparison
from membench.reports.names import renamer, short_names
from membench.reports.wording import counted, listed, percent, points
from membench.scoring.metrics import metric

TWO_LINES = 220  # Characters.


def verdict(ranking: Ranking, doubts: Sequence[str] = ()) -> str:
    """Word the ranking. The sentence is quoted without the warnings, so it names any `doubts` and leak."""
    if not ranking.contenders:
        return "There is no winner: the run has only references, which frame a result and never win it."
    leak = f"{_few(ranking.leaking)} leaked another user's memory and cannot win." if ranking.leaking else ""
    if not ranking.order:
        waiting = ranking.race and not ranking.race.done
        return f"{'No wave is complete' if waiting else 'No contender has a score'} yet. {leak}".strip()
    finding, ending = _finding(ranking)
    winner, leakers = ranking.winner, counted(len(ranking.leaking), "system")
    brief_finding = f"{winner} wins with {_score(ranking)}." if winner else "No winner."
    brief_leak = f"{leakers} leaked another user's memory and cannot win." if leak else ""
    as_shown = renamer(short_names(ranking.contenders))
    # The warnings and tables repeat what is left out for length.
    for shown, *parts in (
        (doubts, finding, leak, ending),
        (doubts, finding, leak),
        (doubts[:1], finding, leak),
        (doubts[:1], brief_finding, leak),
        (doubts[:1], brief_finding, brief_leak),
    ):
        opening = f"Do not rely on this: {listed(shown)}." if shown else ""
        sentence = " ".join(filter(None, (opening, *parts)))
        if len(as_shown(sentence)) <= TWO_LINES:
            break
    return sentence


def _finding(ranking: Ranking) -> tuple[str, str]:
    """Return two sentences: what the ranking shows, and how the run ended if it stopped early."""
    leader = ranking.order[0]
    scores = f"{leader} scores {_score(ranking)}"
    if leader in ranking.leaking:
        return f"No winner: {scores}.", ""
    if len(ranking.contenders) == 1:
        return f"{scores}. It is the only contender, so there is no winner to name.", ""
    rivals = [each for each in ranking.comparisons if each.a == leader]
    race = ranking.race
    settled = f"Settled {progress(race)}." if race and race.settled else ""
    if ranking.winner:
        nearest = min((each for each in rivals if each.verdict == "a"), key=lambda each: abs(each.difference))
        low, high = sorted((ranking.sign * nearest.low, ranking.sign * nearest.high))
        lead = f"{points(abs(nearest.difference))} points ahead of {nearest.b}"
        interval = f"95% interval {points(low)} to {points(high)}"
        return f"{leader} wins with {_score(ranking)}, {lead} ({interval}).", settled
    undecided = [each for each in rivals if each.b not in ranking.beaten]
    if race and race.margin and race.ending == "within_margin":
        tied = [each for each in undecided if max(-each.low, each.high) <= race.margin]
        if tied and len(tied) == len(undecided):
            return f"A tie: {scores}, surely within {points(race.margin)} points of {_rivals(tied)}.", settled
    clean = [each for each in undecided if each.b not in ranking.leaking]
    if close := [each for each in clean if each.verdict == "too_close" and not each.withheld]:
        if race and not race.ending:
            return f"Not settled {progress(race)}: {scores}, but is not surely ahead of {_rivals(close)}.", ""
        return f"Too close to call: {scores}, but cannot be told apart from {_rivals(close)}.", ""
    if failed := [each for each in clean if each.withheld]:
        finding = f"No winner: {scores}, but whether it beats {_rivals(failed)} depends on failed questions."
        return finding, ""
    if clean:
        return f"No winner: {scores}, but trails {_rivals(clean)} on the questions they share.", ""
    if undecided:
        return f"No winner: {scores}, but is not clearly ahead of {_rivals(undecided)}.", ""
    unmatched = [name for name in ranking.contenders if name not in {leader, *(each.b for each in rivals)}]
    return f"No winner: {scores}, but shares no scored question with {_few(unmatched)}.", ""


def _score(ranking: Ranking) -> str:
    """Word the leader's score. If a rival looks better only through failing, count failures as misses."""
    leader, values = ranking.order[0], ranking.values
    notes = [metric(ranking.metric).title, *["lower is better"] * (ranking.sign < 0)]
    rivals = (name for name in ranking.order if ranking.failures[name] and name not in ranking.leaking)
    if any(ranking.sign * (values[name] - values[leader]) > 0 for name in rivals):
        values, notes = ranking.strict_values, [*notes, "failures as misses"]
    return f"{percent(values[leader])} ({', '.join(notes)})"


def _rivals(pairs: Sequence[Comparison]) -> str:
    return _few([each.b for each in pairs])


def _few(names: Sequence[str]) -> str:
    return listed(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} others"
