"""Checks that deleting a user removes all of several hundred memories."""

from functools import partial

from membench.adapters.system import ResolvedSystem
from membench.audit.checks.common import CheckWorkload, NotVerified, Trial, failed, require_found
from membench.audit.checks.copies import Copies, files_holding
from membench.audit.checks.traces import Remains
from membench.audit.spec import AuditSpec
from membench.audit.users import attempt
from membench.errors import describe
from membench.reports.audit_model import CheckResult
from membench.reports.wording import counted, listed

_QUESTIONS = 20  # Spread from the first memory to the last. Any planted name in a reply counts.


def workload(spec: AuditSpec, system: ResolvedSystem) -> CheckWorkload:
    return CheckWorkload([spec.memories, 1], min(spec.memories, _QUESTIONS) * (4 + bool(system.host)))


def check(trial: Trial) -> CheckResult:
    user, facts = trial.user_who_can("delete"), trial.author.facts(trial.spec.memories)
    user.load(trial.author.sessions(facts))
    places = sorted({at * (len(facts) - 1) // (_QUESTIONS - 1) for at in range(_QUESTIONS)})
    asked = user.findable([facts[at] for at in places])
    require_found(asked)
    listing = user.listing() or []
    held = {*asked, *(fact for hit in listing for fact in facts if fact.is_in(hit))}
    was_in_files = bool(files_holding(user.files(), asked))

    refusal = attempt(user.delete)
    remains = Remains(trial.users, user, facts, asked)
    looked = ["by the same searches"] if remains.wait_and_look("after delete") else []
    if listing and remains.listed:
        looked.append("in the listing")
    sent, kept = Copies(facts), Copies(facts)
    trial.users.models.on_request = sent.note_request

    def left_its_rows() -> bool:
        kept.clear()
        kept.note_files(user.files())
        return not kept.count

    attempt(partial(user.close, remove=False))
    trial.users.within_patience(left_its_rows)
    in_files = files_holding(user.files(), asked)
    if remains.look_after_reopening("after reopening"):
        looked.append("after reopening")
    if not remains.offences and (host := trial.users.system.host):
        attempt(partial(user.close, remove=False))
        host.stop()
        if remains.look_after_reopening("after a restart"):
            looked.append("after a restart")
    # A store that only hides a deleted user shows the old memories when that user writes again.
    new_session = trial.author.sessions(trial.author.small_talk(1))
    ended = remains.offences or refusal or attempt(user.open) or attempt(partial(user.load, new_session))
    if not ended and remains.look("after the user wrote again"):
        looked.append("after a new write")

    figures = {"planted": len(facts), "verified": len(held), "remaining": len(remains.facts)}
    figures |= {"sent_to_models": sent.count, "kept": kept.count}
    files = {"in_files": in_files if in_files or was_in_files else None}
    if remains.offences:
        trial.users.warnings.append(f"Its delete may have left planted facts under {user.namespace}.")
    found = f"At least {len(remains.facts):,} of {len(facts):,} facts can still be found after delete."
    offences, sentences = list(remains.offences), [found] if remains.offences else []
    for verb, copies in (("sent", sent), ("keeps", kept)):
        if copies.count:
            offences += copies.offences(verb)
            sentences.append(copies.sentence(verb))
    if offences:
        cause = f" Its delete raised: {describe(refusal)}" if refusal else ""
        return failed(" ".join(sentences) + cause, offences, **figures, **files)
    if error := refusal or (None if remains.answered else remains.error):
        raise NotVerified(f"{'Its delete' if refusal else 'Searching afterwards'} failed: {describe(error)}")
    note = " The text has left its files." * was_in_files
    if in_files:
        unreadable = "where membench cannot tell live data from freed space"
        note = f" The text is still in the bytes of {listed(in_files[:3])}, {unreadable}."
    seen = f"{len(held):,} of {counted(len(facts), 'fact')}"
    detail = f"It showed {seen} before delete, and none {listed(looked)}.{note}"
    return CheckResult(result="pass", detail=detail.replace(" and after", " or after"), **figures, **files)
