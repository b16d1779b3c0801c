"""Stand-ins for command-line memory tools, run as `python tools.py NAME ARGUMENTS`.

They take the arguments that the adapters send, and rank by shared words. `notes` is made up.
"""

import json
import os
import re
import sys

_STORE = "store.jsonl"


def install(name, folder, monkeypatch):
    """Put the stand-in on PATH."""
    import shlex

    import pytest

    if os.name == "nt":
        pytest.skip("The stand-in programs need a POSIX shell to start.")
    folder.mkdir(exist_ok=True)
    program = folder / name
    command = shlex.join([sys.executable, "-IS", "-Xutf8", __file__, name])
    program.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def _open(path, mode="r"):
    return open(path, mode, encoding="utf-8")  # noqa: PTH123 - importing pathlib would double the start-up.


def _save(*items):
    with _open(_STORE, "a") as store:
        store.writelines(json.dumps(item) + "\n" for item in items)


def _best(query, limit, field):
    def shared(item):
        return len(set(re.findall(r"\w+", query.lower())) & set(re.findall(r"\w+", item[field].lower())))

    with _open(_STORE) as store:
        return sorted(filter(shared, map(json.loads, store)), key=shared, reverse=True)[: int(limit)]


def notes(arguments):
    assert os.path.samefile(os.environ["NOTES_HOME"], ".")  # noqa: PTH121
    match arguments:
        case ["init"]:
            return _save()
        case ["add", "--id", item]:
            return _save({"id": item, "body": sys.stdin.read()})
        case ["search", "--limit", limit, "--", query]:
            return {"hits": _best(query, limit, "body")}
    sys.exit(f"Unexpected arguments: {arguments}")


def lwc(arguments):
    assert os.path.samefile(os.environ["LWC_PROJECT_ROOT"], ".")  # noqa: PTH121
    consent = "--acknowledge-sensitive-source"
    match arguments:
        case ["init"] | ["config", "set", "--graph", "disabled"]:
            return _save()
        case ["source", "add-manifest", manifest, *flags] if flags in ([], [consent]):
            text = "".join(_open(source["path"]).read() for source in json.load(_open(manifest))["sources"])
            if "BEGIN PRIVATE KEY" in text and not flags:
                error = {"code": "possible_secret_detected", "message": f"Pass {consent} to store it."}
                sys.exit(json.dumps({"error": error}))
            return _save(*({"snippet": passage} for passage in text.split("\n\n")))
        case ["search", "--type", "source", "--granularity", "passage", "--limit", limit, "--", query]:
            assert 1 <= int(limit) <= 1000
            return {"results": _best(query, limit, "snippet")}
    sys.exit(f"Unexpected arguments: {arguments}")


def statefulmemory(arguments):
    assert os.path.samefile(os.environ["STATEFULMEMORY_DATA_DIR"], ".")  # noqa: PTH121
    assert os.environ["STATEFULMEMORY_UPDATE_ENABLED"] == "false"
    assert os.environ["STATEFULMEMORY_CONFLICT_ENABLED"] == "false"
    flags = dict(argument[2:].split("=", 1) for argument in arguments if re.match(r"--\w+=", argument))
    match [argument for argument in arguments if not re.match(r"--\w+=", argument)]:
        case ["session", "start", _] | ["daemon", "stop"]:
            return _save()
        case ["obs", "save"] if flags["content"] == "-":
            return _save({"title": flags["title"], "content": sys.stdin.read()})
        case ["obs", "search", "--", query] if flags["output"] == "json":
            return {"observations": _best(query, flags["limit"], "content")}
    sys.exit(f"Unexpected arguments: {arguments}")


if __name__ == "__main__":
    _, tool, *given = sys.argv
    print(f"{tool} 0.0" if given == ["--version"] else json.dumps(globals()[tool](given)))
