"""Keeps who is who in a redacted draft. The file stays in the home folder, and no export holds it."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from membench.files import replacing

_FILE = re.compile(r"\bpeople/[0-9a-f]{16}\.json\b")


def save_people(home: Path, digest: str, real_ids: Mapping[str, str]) -> str:
    """Save the real ids behind the redacted histories with this `digest`. Return a note naming the file."""
    name = f"people/{digest[:16]}.json"
    with replacing(home / name) as file:
        file.write(json.dumps(real_ids, ensure_ascii=False, indent=1).encode(errors="replace"))
    return f"People's ids were replaced. Who is who stays in the drafter's MEMBENCH_HOME, in {name}."


def people_file(home: Path, notes: Iterable[str]) -> Path | None:
    """The file that a data set's notes name, if it is in this home folder."""
    named = _FILE.search(" ".join(notes))
    return home / named[0] if named and (home / named[0]).is_file() else None


def without_people_file(note: str) -> str:
    """Remove the file's name from a note, so that the note can be given to others."""
    return _FILE.sub("the folder people", note)
