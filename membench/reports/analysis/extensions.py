"""Words what `--extend` added to a run, and what that means for its verdict."""

from collections.abc import Iterator

from membench.reports.model import Disclosure
from membench.reports.wording import counted, listed
from membench.scoring.stopping import level_at
from membench.store.plan import Extension


def extension_sentence(extension: Extension) -> str:
    sizes = {"question": extension.questions, "conversation": extension.conversations}
    added = [counted(now - was, noun) for noun, (was, now) in sizes.items() if now > was]
    kept = counted(extension.results_kept, "result")
    text = f"At {extension.at}, {listed(added + extension.systems)} joined {kept} of run {extension.of}."
    if again := [f"{name} ({count:,})" for name, count in extension.ingested_again.items()]:
        text += f" Conversations were ingested again by {listed(again)}, whose listings are the newer ones."
    if extension.data_sha256:
        text += f" The data grew from that with SHA-256 {extension.data_sha256}."
    return text


def extension_warnings(disclosure: Disclosure) -> Iterator[str]:
    if disclosure.looks > 1:
        sizes = [each.questions for each in disclosure.extensions]
        only_systems = sizes and all(was == now for was, now in sizes)  # It extends an --until-settled run.
        cause = (
            "Its questions gave an earlier verdict"
            if only_systems
            else "Questions were added after a verdict"
        )
        yield (
            f"{cause}, so this is look {disclosure.looks} at them. To allow for "
            f"that, a lead needs p under {level_at(disclosure.looks):.2g}, and its interval is wider."
        )
    if left := [each.of for each in disclosure.extensions if each.passes_left]:
        yield f"Only the headline judge's verdicts were taken over. See the other passes in {listed(left)}."
