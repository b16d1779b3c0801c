"""Warns where the models that answered are not the ones that a scorecard names."""

from collections import defaultdict
from collections.abc import Iterator

from membench.models.names import is_substitute, plain_name
from membench.reports.model import Scorecard
from membench.reports.wording import listed


def served_model_warnings(card: Scorecard) -> Iterator[str]:
    models = card.disclosure.served_models
    substitutes = {f"{m.served} for {m.asked}" for m in models if is_substitute(m.asked, m.served)}
    if substitutes:
        yield (
            f"The server answered with another model than was asked for: {listed(sorted(substitutes))}. "
            "Check the model's name, and run again."
        )
    seats = defaultdict(list)
    for judge in card.judging.models if card.judging and card.judging.source == "judge" else ():
        served = [m.served for m in models if (m.phase, m.asked) == ("judge", judge)]
        for name in dict.fromkeys(map(plain_name, served)):
            seats[name].append(judge)
    for judges in dict.fromkeys(tuple(judges) for judges in seats.values() if len(judges) > 1):
        yield (
            f"One model answered for the judges {listed(judges)}, so their agreement shows nothing. "
            "Judge again with different models."
        )
