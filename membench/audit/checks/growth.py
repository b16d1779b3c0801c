"""Measures recall, context size and latency for the same facts as small talk piles up after them."""

from itertools import pairwise

import numpy as np

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, Trial, require_found
from membench.audit.facts import AuditFact
from membench.audit.spec import AuditSpec
from membench.audit.users import K, User
from membench.models.tokens import estimate_tokens
from membench.reports.audit_model import CheckResult, GrowthPoint
from membench.reports.wording import seconds

_FACTS = 10
_BASE_TURNS = 20


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    writes = [(after - before) * _BASE_TURNS for before, after in pairwise((0, *spec.growth))]
    return CheckWorkload(writes, _FACTS + (_FACTS + 1) * len(writes))


def check(trial: Trial) -> CheckResult:
    author, facts = trial.author, trial.author.facts(_FACTS)
    talk = author.small_talk(_BASE_TURNS - _FACTS)
    user = trial.user_with([line for pair in zip(talk, facts, strict=True) for line in pair])
    found = user.findable(facts, anew=True)
    require_found(found)
    curve = []
    for before, times in pairwise((1, *trial.spec.growth)):
        if times > before:
            user.load(author.sessions(author.small_talk((times - before) * _BASE_TURNS)))
        curve.append(_measure(trial, user, facts, times))
    first, last = curve[0], curve[-1]
    detail = (
        f"From {first.turns:,} to {last.turns:,} turns, recall went from {first.recall:.0%} to "
        f"{last.recall:.0%}, context from {first.context_tokens:,.0f} to {last.context_tokens:,.0f} tokens, "
        f"and the median search from {seconds(first.p50_s)} to {seconds(last.p50_s)}."
    )
    return CheckResult(result="measured", detail=detail, planted=_FACTS, verified=len(found), curve=curve)


def _measure(trial: Trial, user: User, facts: list[AuditFact], times: int) -> GrowthPoint:
    user.recall_anew(facts[0])  # An index may be rebuilt by the first search after a write.
    most = None if trial.users.system.traits.exempt else K
    timed = [user.timed_recall(user.numbered(fact)) for fact in facts]
    replies = [hits[:most] for hits, _ in timed]
    p50, p95 = np.percentile([taken for _, taken in timed], [50, 95])
    return GrowthPoint(
        times=times,
        turns=times * _BASE_TURNS,
        facts=len(facts),
        recall=sum(map(AuditFact.found_in, facts, replies)) / len(facts),
        context_tokens=sum(estimate_tokens(hit.text) for hits in replies for hit in hits) / len(facts),
        p50_s=p50,
        p95_s=p95,
    )
