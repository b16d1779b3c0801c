"""Shows how the intervals of an `--until-settled` run narrow, wave by wave."""

from membench.reports.analysis.race import rule_sentence, saving_sentence
from membench.reports.model import Scorecard
from membench.reports.names import for_display
from membench.reports.wording import points
from membench.ui import plain


def show_race(card: Scorecard) -> None:
    if (race := card.disclosure.race) is None:
        return
    card = for_display(card)
    pairs = [pair for pair in card.comparisons if pair.a == card.headline.ranking[0] and pair.waves]
    plain.show(
        "run_race",
        race=race,
        pairs=[(pair, max(max(-wave.low, wave.high) for wave in pair.waves) or 1) for pair in pairs],
        saving=saving_sentence(card),
        rule=rule_sentence(race),
        points=points,
    )
