"""Rewords a message that was written for the terminal, so that it names the page's fields instead."""

import re

from membench.ui.uploads import named

_FIELDS = {
    "--acknowledge": "“Acknowledge as sensitive”",
    "--answer-model": "“Reader model”",
    "--budget": "“Budget in dollars”",
    "--budget none": "“Remove the cap”",
    "--context-tokens": "“Context size”",
    "--data": "the path field",
    "--errata": "“Errata”",
    "--fill-context": "“Fill the context all the same”",
    "--group-by": "“Group by”",
    "--judge-model": "“Judge model”",
    "--k": "“k”",
    "--keep": "“Keep the memories afterwards”",
    "--limit": "“Limit”",
    "--margin": "“Tie margin in points”",
    "--max-cases": "“Most conversations”",
    "--resample": "“Draw a new sample for each repeat”",
    "--sweep-context-tokens": "“Further context sizes”",
    "--sweep-k": "“Further values of k”",
    "--until-settled": "“Stop once the verdict is sure”",
    "--variant": "“Variant”",
    "`membench cleanup`": "Clean up on the Setup page",
    "`membench resume`": "Resume on the Runs page",
    "`membench template`": "“Templates”",
    "give --model M without --plant, or choose that on the page": "choose that under Questions",
}
_PRICE = re.compile(r" \(`?--price [^)]*\)")
_COLUMN = re.compile(r"--column (\w+)=(\S*?)(?=[,.]?(?: |$))")
_ROLE = re.compile(r"--role (.+?)=assistant")
# A command that has no control is matched whole, so that its flags stay flags.
_NAMES = re.compile(
    rf"(?<![\w-])(?:{'|'.join(map(re.escape, sorted(_FIELDS, key=len, reverse=True)))})(?![\w-])"
    r"|`(membench [^`]+)`"
)


def in_page_words(message: str) -> str:
    message = _COLUMN.sub(_column_box, _PRICE.sub("", named(message)))
    message = _ROLE.sub(lambda found: _box("The assistant is called", found[1]), message)
    return _NAMES.sub(lambda found: f"“{found[1]}”" if found[1] else _FIELDS[found[0]], message)


def _column_box(found: re.Match[str]) -> str:
    return _box(f"{found[1].capitalize()} column", found[2] or "(the logs have none)")


def _box(label: str, value: str) -> str:
    return f"“{label}”" if value in ("NAME", "VALUE") else f"“{label}” set to {value}"
