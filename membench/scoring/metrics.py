"""The catalogue of metrics: what each is called, what it means and what it needs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    # The provenance that a system must give throughout a run for the metric to be reported.
    needs: Literal["turn", "session"] | None = None
    lower_is_better: bool = False


METRICS: dict[str, Metric] = {
    "accuracy": Metric("Accuracy", "Correct / (correct + wrong), by the judge. Errors count as neither."),
    "found_rate": Metric("Found", "Found / (found + missed), in a run without a judge."),
    "f1": Metric("Token F1", "Stemmed word overlap between answer and gold, by LoCoMo's official rules."),
    "lexical_match": Metric(
        "Lexical match", "The gold answer occurs word for word in the retrieved text. A rough floor."
    ),
    "recall_at_k": Metric("Recall@k", "The share of the gold turns that were retrieved.", "turn"),
    "hit_at_k": Metric("Hit@k", "At least one gold turn was retrieved.", "turn"),
    "mrr": Metric("MRR", "One over the rank of the first gold turn; 0 if none was retrieved.", "turn"),
    "ndcg_at_k": Metric("nDCG@k", "Textbook nDCG: gold turns count for less the lower they rank.", "turn"),
    "session_recall_at_k": Metric(
        "Session recall@k", "The share of the gold sessions that some hit came from.", "session"
    ),
    "superseded_served": Metric(
        "Superseded served",
        "The share of questions that were served an outdated value without the current one.",
        lower_is_better=True,
    ),
    "history_share": Metric(
        "History retrieved", "The size of the retrieved text as a share of the whole history."
    ),
}


def metric(name: str) -> Metric:
    """A scorecard may carry metrics that this version does not know."""
    return METRICS.get(name) or Metric(name.replace("_", " ").capitalize(), "Defined by the benchmark.")
