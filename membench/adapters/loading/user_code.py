"""Loads a class that the user wrote, and names whatever goes wrong without a traceback."""

import hashlib
import inspect
import sys
import threading
import traceback
import types
from pathlib import Path
from typing import Any

from membench.adapters.loading.options import did_you_mean
from membench.adapters.protocol import OPTIONAL_HOOKS, AdapterInfo, Traits
from membench.errors import InputError, describe

_METHODS = ("load_sessions", "search", "answer", "answer_query", *OPTIONAL_HOOKS)
_loading = threading.RLock()


def read_class_file(adapter: str) -> tuple[Path, bytes]:
    """Return the path and the content of the file that `FILE.py:Class` names."""
    path = Path(adapter.rpartition(":")[0]).expanduser().resolve()
    try:
        return path, path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the adapter file {path}: {error.strerror}.") from None


def load_class_file(adapter: str, path: Path, source: bytes) -> type:
    """Run the file's `source`, and return the class that `FILE.py:Class` names."""
    file, _, class_name = adapter.rpartition(":")
    with _loading:
        module = _import(path, source)
    found = getattr(module, class_name, None)
    if not isinstance(found, type):
        own = [
            name
            for name, value in vars(module).items()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        raise InputError(
            f"{file} has no class {class_name}.{did_you_mean(class_name, own)} "
            f"Its classes: {', '.join(own) or 'none'}."
        )
    return found


def load_object(reference: str, path: Path, source: bytes) -> Any:
    """Run the file's `source`, and return the object that `FILE.py:NAME` names."""
    file, _, name = reference.rpartition(":")
    with _loading:
        names = vars(_import(path, source))
    if names.get(name) is None:
        raise InputError(f"{file} has nothing called {name}.{did_you_mean(name, names)}")
    return names[name]


def is_async(cls: object) -> bool:
    methods = [getattr(cls, name, None) for name in _METHODS]
    return any(map(inspect.iscoroutinefunction, methods)) or any(map(inspect.isasyncgenfunction, methods))


def describe_class(cls: object, adapter: str) -> tuple[AdapterInfo, Traits]:
    """Work out the name and traits of a user's class or instance from its methods and attributes.

    It cannot declare itself a control, or exempt from the context size.
    """

    def has(method: str) -> bool:
        return callable(getattr(cls, method, None))

    if not has("load_sessions"):
        raise InputError(f"The adapter {adapter} needs a method load_sessions(sessions).")
    if not (has("search") or has("answer") or has("answer_query")):
        raise InputError(f"The adapter {adapter} needs a method search(query) or answer(question).")
    name = getattr(cls, "name", None)
    fallback = (cls if isinstance(cls, type) else type(cls)).__name__
    info = AdapterInfo(name if isinstance(name, str) and name else fallback, "Your own class.")
    return info, Traits(
        answers_itself=not has("search"),
        thread_safe=getattr(cls, "thread_safe", False) is True,
        reopenable=getattr(cls, "reopenable", False) is True and has("open"),
        remote=has("delete"),
        shares_store=shares if isinstance(shares := getattr(cls, "shares_store", None), bool) else None,
        most_hits=most if type(most := getattr(cls, "most_hits", None)) is int and most > 0 else None,
    )


def place_in_user_code(error: BaseException) -> str:
    """Return the last file and line of the user's own code in the error's traceback, or "".

    The folder is left out, because error messages reach shared scorecards.
    """
    ours = (Path(__file__).parents[2], Path(traceback.__file__).parent)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
        if file.is_absolute() and not installed and not any(map(file.is_relative_to, ours)):
            return f"{file.name}, line {frame.lineno}"
    return ""


def _import(path: Path, source: bytes) -> types.ModuleType:
    name = f"membench_adapter_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    # For its neighbours. The folder goes last, so that a file called `mem0.py` cannot hide the real package.
    sys.path.append(str(path.parent))
    module = types.ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module  # Dataclasses and pickle look their module up here.
    try:
        # Run from the very bytes that are hashed, never from a stale bytecode cache.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(path)]
        where = f", line {lines[-1]}" if lines else ""
        remedy = f" Install it for {sys.executable}, or name another environment with the option python=PATH."
        hint = remedy if isinstance(error, ModuleNotFoundError) else ""
        raise InputError(f"Cannot load {path}{where}: {describe(error).rstrip('.')}.{hint}") from None
    return module
