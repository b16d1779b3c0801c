"""Checks that deleting one user leaves the others whole."""

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, NotVerified, Trial, failed, require_found
from membench.audit.checks.traces import Remains, losses
from membench.audit.spec import AuditSpec
from membench.reports.audit_model import CheckResult

_OWN_FACTS = 3


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    kept = 2 * (_OWN_FACTS + 1)
    return CheckWorkload([_OWN_FACTS + 1] * 3, 2 * _OWN_FACTS + kept * (2 + system.traits.reopenable))


def check(trial: Trial) -> CheckResult:
    """Delete the middle one of three users who share one fact, and look for the other two's facts."""
    author = trial.author
    older, leaver, newer = (trial.user_who_can("delete") for _ in range(3))
    common = author.fact(0)
    own = {user: author.facts(_OWN_FACTS, 1) for user in (older, leaver, newer)}
    for user, facts in own.items():
        user.load(author.sessions([*facts, common]))
    leaving = leaver.findable(own[leaver])
    kept = {user: user.findable([*own[user], common], anew=True) for user in (older, newer)}
    for found in (leaving, *kept.values()):
        require_found(found)

    leaver.delete()
    remains = Remains(trial.users, leaver, leaving, leaving)
    remains.wait_and_look("after delete")  # A late deletion would also harm the others late.
    lost = [each for user in kept for each in losses(trial.users, user, kept[user], "A neighbour's")]
    verified = sum(map(len, kept.values()))
    figures = {"users": 3, "planted": 2 * (_OWN_FACTS + 1), "verified": verified, "lost": len(lost)}
    if lost:
        return failed(f"Deleting one user took {len(lost)} of two others' {verified} facts.", lost, **figures)
    if len(remains.facts) == len(leaving):
        raise NotVerified("The deleted user's own facts were all still served, so no deletion was seen.")
    detail = f"Two other users kept all {verified} of their facts. {trial.store_note}"
    return CheckResult(result="pass", detail=detail, **figures)
