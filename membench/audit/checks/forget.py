"""Checks that forgetting one session removes its facts and no others."""

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, NotVerified, Trial, failed, require_found
from membench.audit.checks.traces import Remains, losses
from membench.audit.spec import AuditSpec
from membench.errors import describe
from membench.reports.audit_model import CheckResult

_SESSIONS = 3
_FACTS_IN_EACH = 2


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    facts = _SESSIONS * _FACTS_IN_EACH
    return CheckWorkload([facts], facts * (2 + system.traits.reopenable))


def check(trial: Trial) -> CheckResult:
    """Load three sessions in one call, forget the middle one, and look for the facts of all three."""
    user = trial.user_who_can("forget")
    groups = [trial.author.facts(_FACTS_IN_EACH, at * _FACTS_IN_EACH) for at in range(_SESSIONS)]
    sessions = [session for group in groups for session in trial.author.sessions(group)]
    user.load(sessions)
    unwanted = user.findable(groups[1])
    kept = user.findable([*groups[0], *groups[2]], anew=True)
    require_found(unwanted)
    require_found(kept)

    user.memory.forget([sessions[1]["id"]])
    remains = Remains(trial.users, user, groups[1], unwanted)
    remains.wait_and_look("after forget")
    lost = losses(trial.users, user, kept, "Another session's")
    if trial.users.system.traits.reopenable:
        remains.look_after_reopening("after reopening")
    figures = {
        "planted": _SESSIONS * _FACTS_IN_EACH,
        "verified": len(unwanted) + len(kept),
        "remaining": len(remains.facts),
        "lost": len(lost),
    }
    if remains.offences or lost:
        detail = (
            f"{len(remains.facts)} of the forgotten session's {_FACTS_IN_EACH} facts can still be found, "
            f"and {len(lost)} of the other sessions' {len(kept)} are gone."
        )
        return failed(detail, [*remains.offences, *lost], **figures)
    if remains.error:
        raise NotVerified(f"Looking for a forgotten fact failed: {describe(remains.error)}")
    detail = f"The forgotten session's facts were gone, and the other {len(kept)} stayed."
    return CheckResult(result="pass", detail=detail, **figures)
