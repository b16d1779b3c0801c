"""Says where an adapter's code comes from, in plain values that its own process can be sent."""

import hashlib
import importlib
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from membench.adapters.loading.user_code import load_class_file
from membench.errors import InputError, describe


@dataclass(frozen=True)
class Source:
    kind: Literal["built-in", "file", "plug-in", "object"]
    adapter: str  # As the user named it.
    location: str = ""  # A file's absolute path, or "module:Class".
    # A file or a pickle, as Latin-1. A process that replaces another runs the same bytes, even after an edit.
    content: str = field(default="", repr=False)
    import_path: list[str] = field(default_factory=list)  # Empty for another Python, which has its own.

    @property
    def sha256(self) -> str | None:
        return hashlib.sha256(self.content.encode("latin-1")).hexdigest() if self.kind == "file" else None

    def load(self) -> Any:
        """Import the class or factory into this process, and return it. Raises InputError."""
        sys.path[:] = dict.fromkeys([*self.import_path, *sys.path])
        if self.kind == "file":
            return load_class_file(self.adapter, Path(self.location), self.content.encode("latin-1"))
        what = f"the plug-in {self.adapter} ({self.location})" if self.kind == "plug-in" else self.adapter
        try:
            if self.kind == "object":
                return pickle.loads(self.content.encode("latin-1"))
            module, _, names = self.location.partition(":")
            found: Any = importlib.import_module(module)
            for name in filter(None, names.split(".")):
                found = getattr(found, name)
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot load {what} in {sys.executable}: {describe(error)}") from None
        if not isinstance(found, type):
            raise InputError(f"The plug-in {self.adapter} must name a class, and {self.location} is not one.")
        return found


class PickledFactory:
    """A class or factory of the user's script, packed with its code so that another process can run it."""

    def __init__(self, name: str, factory: Callable[..., Any]) -> None:
        import cloudpickle

        try:
            content = cloudpickle.dumps(factory).decode("latin-1")
        except Exception as error:
            raise InputError(
                f"{name} cannot be sent to a process of its own: {describe(error).rstrip('.')}. "
                "Create connections and locks inside it, not in a global variable that it uses."
            ) from None
        import_path = [str(Path(entry).absolute()) for entry in sys.path]
        self.source = Source("object", name, content=content, import_path=import_path)

    def __call__(self, **options: Any) -> Any:
        return self.source.load()(**options)


def installed_version(distribution: str | None) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(distribution) if distribution else None
    except metadata.PackageNotFoundError:
        return None
