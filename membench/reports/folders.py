"""Takes this machine's folders out of what is shared, since they name accounts, customers and projects."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pydantic import BaseModel

T = TypeVar("T")
# Fields that are hashed, or that are the data set's own text.
_VERBATIM = {"prompts", "own_prompt", "answer_prompt", "judge_prompt", "race", "cases", "categories"}
_NOT_INSIDE_A_URL = r"(?:(?<![\w/\\.~*\]}-])|(?<=://)|(?<=:///))"
_REST = r"""(?:[/\\][^\s/\\'",:;()]+)+"""


class FolderHider:
    """Shortens each absolute path: to a relative one if it is under `start`, and otherwise to its name."""

    def __init__(self, start: str = "", known: Iterable[object] = ()) -> None:
        """`known` are values that may be paths, which are then recognised even if they have spaces."""
        self._start = PurePath(start) if len(PurePath(start).parts) > 1 else None
        paths = [PurePath(each) for each in known if isinstance(each, str | Path)]
        folders = {Path.home(), self._start, *(path.parent for path in paths if path.is_absolute())}
        named = {str(folder) for folder in folders if folder and len(folder.parts) > 1} | _top_folders()
        starts = [*map(re.escape, sorted(named, key=len, reverse=True)), r"[A-Za-z]:(?=\\)"]
        self._path = re.compile(f"{_NOT_INSIDE_A_URL}(?:{'|'.join(starts)}){_REST}")

    def __call__(self, value: T, keep: Collection[str] = ()) -> T:
        """Shorten the paths in a text, or inside a list, dict or model, except in the fields `keep`."""
        hidden: Any = value
        if isinstance(value, str):
            hidden = self._path.sub(self._shortened, value)
        elif isinstance(value, list):
            hidden = [self(each, keep) for each in value]
        elif isinstance(value, dict):
            hidden = {
                self(key): each if key in _VERBATIM or key in keep else self(each, keep)
                for key, each in value.items()
            }
        elif isinstance(value, BaseModel):
            fields = {name: each for name, each in value if name in value.model_fields_set}
            hidden = value.model_copy(update=self(fields, keep))
        return hidden  # type: ignore[no-any-return]

    def names(self, names: Sequence[str]) -> dict[str, str]:
        """Map each system's name to one without folders, numbered where two would become the same."""
        hidden = self(list(names))
        return {
            name: f"{new} {number}" if hidden.count(new) > 1 else new
            for number, (name, new) in enumerate(zip(names, hidden, strict=True), 1)
        }

    def _shortened(self, found: re.Match[str]) -> str:
        path = PurePath(found[0])
        under_start = self._start and self._start in path.parents
        return str(path.relative_to(self._start or "")) if under_start else path.name


@cache
def _top_folders() -> set[str]:
    """List this machine's root folders. A path under none of them, such as /v1/memories, is a server's."""
    return {f"/{folder.name}" for folder in Path("/").glob("*")}
