"""Small logs to draft from, and a scripted stand-in for the model that writes questions."""

import json
import re
from pathlib import Path

from membench.drafting.job import make_draft
from membench.drafting.spec import DraftSpec
from membench.jobs.context import JobContext
from membench.settings import load_settings
from tests.support.model_server import is_judging, plausible_reply


def write_logs(people=2, sessions=4, messages=6, path="logs.jsonl"):
    """Each of a user's messages states the number of one crate."""
    with Path(path).open("w", encoding="utf-8") as file:
        for person in range(people):
            for session in range(sessions):
                spoken = []
                for at in range(messages):
                    crate = f"p{person}s{session}m{at}"
                    said = f"The label on crate {crate} reads {7000 + 100 * person + 10 * session + at}."
                    spoken += [{"role": "user", "content": said}, {"role": "assistant", "content": "Noted."}]
                row = {"user_id": f"u{person}", "date": f"2024-{session + 1:02}-15", "messages": spoken}
                print(json.dumps(row), file=file)
    return Path(path)


def draft_here(logs="logs.jsonl", output="draft.jsonl", **fields):
    return make_draft(JobContext(), load_settings(), DraftSpec(logs=logs, output=output, **fields))


def is_writing(call):
    return "Write one question" in call.prompt


def writing_reply(call):
    """Asks about a crate, and answers only what its memories hold."""
    if is_judging(call):
        return plausible_reply(call)
    if "CHANGED or STANDS" in call.prompt:
        return "STANDS"
    crates = re.findall(r"^\[(\d+)\].* crate (\w+) reads (\d+)", call.prompt, re.MULTILINE)
    if not is_writing(call):
        asked = re.findall(r"^Question: .* box (\w+)", call.prompt, re.MULTILINE)
        return next((label for _, crate, label in crates if [crate] == asked), "Not mentioned")
    number, crate, label = crates[len(call.prompt) % len(crates)]
    if "but never is" in call.prompt:
        return f"Question: How heavy is {crate}?\nAnswer: Not mentioned\nEvidence: {number}"
    if "Outdated:" in call.prompt:
        number, crate, label = crates[1 + len(call.prompt) % (len(crates) - 1)]
        return f"Question: What marks box {crate}?\nAnswer: {label}\nEvidence: {number}\nOutdated: 1"
    also = f", {crates[0][0]}, {crates[-1][0]}" if "combining" in call.prompt else ""
    return f"Question: What marks box {crate}?\nAnswer: {label}\nEvidence: {number}{also}"
