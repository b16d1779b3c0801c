"""Lists the metrics: what each is called, what it means and what it needs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    # The provenance that a system must give throughout a run for the metric to be reported.
    needs: Literal["turn", "session"] | None = None
    lower_is_better: bool = False


def _official_ranking(
    prefix: str, title: str, gold: str, needs: Literal["turn", "session"]
) -> dict[str, Metric]:
    """LongMemEval's three figures for one kind of gold."""
    return {
        f"{prefix}_recall_any": Metric(f"{title} recall (any)", f"Some {gold} was retrieved.", needs),
        f"{prefix}_recall_all": Metric(f"{title} recall (all)", f"Every {gold} was retrieved.", needs),
        f"{prefix}_ndcg_any": Metric(
            f"{title} nDCG (official)",
            f"LongMemEval's nDCG, in which ranks 1 and 2 weigh the same, over each {gold}.",
            needs,
        ),
    }


METRICS: dict[str, Metric] = {
    "accuracy": Metric("Accuracy", "Correct / (correct + wrong), by the judge. Errors count as neither."),
    "found_rate": Metric(
        "Found",
        "The evidence for the answer reached the reader. Where none is marked, lexical match decides.",
    ),
    "words_tell": Metric(
        "Words can tell",
        "The share of the questions with evidence whose answer's words stand in that evidence. "
        "Words cannot tell whether the others, such as most dates, were stored or shown.",
    ),
    "answer_stored": Metric("Answer stored", "The memories that the system lists hold the answer's words."),
    "answer_retrieved": Metric(
        "Answer retrieved", "The answer's words were in the first k hits, or in others that were shown."
    ),
    "answer_shown": Metric(
        "Answer shown", "The answer's words were in the reader's context, or in a system's own answer."
    ),
    "only_older_stored": Metric(
        "Only an older value stored",
        "Of the facts that changed, the share whose older value is stored and whose current one is not.",
        lower_is_better=True,
    ),
    "f1": Metric("Token F1", "Stemmed word overlap between answer and gold. LoCoMo has its own rules."),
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
    "recall_in_context": Metric(
        "Recall in context", "The share of the gold turns among all the hits that filled the context.", "turn"
    ),
    "session_recall_in_context": Metric(
        "Session recall in context",
        "The share of the gold sessions among all the hits that filled the context.",
        "session",
    ),
    "superseded_served": Metric(
        "Superseded served",
        "The share of questions that were served an outdated value without the current one.",
        lower_is_better=True,
    ),
    "history_share": Metric(
        "History retrieved", "The size of the retrieved text as a share of the whole history."
    ),
    "abstention_accuracy": Metric("Abstention accuracy", "Accuracy on the questions that have no answer."),
    # LongMemEval
    "type_averaged_accuracy": Metric(
        "Type-averaged accuracy", "The mean of the accuracies of the question types that were asked."
    ),
    **_official_ranking("turn", "Turn", "turn marked as evidence", "turn"),
    **_official_ranking("session", "Session", "session named as evidence", "session"),
    "session_mrr": Metric(
        "Session MRR", "One over the rank of the first gold session among the sessions hit.", "session"
    ),
    **_official_ranking("user_turn", "User turn", "user turn marked as evidence", "turn"),
    **_official_ranking("user_session", "User session", "session with a marked user turn", "session"),
    "user_turn_to_session_recall_all": Metric(
        "User turn-to-session recall (all)",
        "From every session with a marked user turn, one such turn was retrieved.",
        "turn",
    ),
    # BEAM
    "rubric_score": Metric(
        "Rubric score",
        "The mean of a question's rubric items, each 1, 0.5 or 0; tau_norm for event ordering.",
    ),
    "tau_norm": Metric("Event order", "Kendall's tau-b of the events listed, rescaled to run from 0 to 1."),
    "event_f1": Metric(
        "Event F1", "How well the lines of an answer match the events asked for, in any order."
    ),
    # LongMemEval-V2
    "rule_match": Metric("Rule match", "Accuracy on the questions whose evaluation function needs no judge."),
    "lafs": Metric(
        "LAFS", "Accuracy times the share of latency limits from 1 to 200 s that it meets, as a fraction."
    ),
    "lafs_gain": Metric(
        "LAFS gain", "What it adds to the LAFS of the leaderboard's reference systems, as a fraction."
    ),
}


def metric(name: str) -> Metric:
    """Look up a metric by name. A scorecard may carry metrics that this version does not know."""
    return METRICS.get(name) or Metric(name.replace("_", " ").capitalize(), "Defined by the benchmark.")
