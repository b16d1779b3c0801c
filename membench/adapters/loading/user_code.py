"""Loads a class that the user wrote, and names whatever goes wrong without a traceback."""

import hashlib
import inspect
import sys
import threading
import traceback
import types
from pathlib import Path

from membench.adapters.loading.options import did_you_mean
from membench.adapters.protocol import AdapterInfo, Traits
from membench.errors import InputError, describe

_loading = threading.RLock()
_folders: list[Path] = []


def load_class_file(adapter: str) -> tuple[type, str]:
    """The class that `FILE.py:Class` names, and the SHA-256 of the file."""
    file, _, class_name = adapter.rpartition(":")
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the adapter file {path}: {error.strerror}.") from None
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
    return found, hashlib.sha256(source).hexdigest()


def describe_class(cls: type, adapter: str) -> tuple[AdapterInfo, Traits]:
    """What a user's class is, from its methods. It cannot make itself a control, or exempt."""

    def has(method: str) -> bool:
        return callable(getattr(cls, method, None))

    if not has("load_sessions"):
        raise InputError(f"The adapter {adapter} needs a method load_sessions(sessions).")
    if not (has("search") or has("answer") or has("answer_query")):
        raise InputError(f"The adapter {adapter} needs a method search(query) or answer(question).")
    for method in ("open", "load_sessions", "search", "answer", "answer_query", "delete", "close"):
        if inspect.iscoroutinefunction(getattr(cls, method, None)):
            raise InputError(
                f"The method {method} of the adapter {adapter} is async. "
                "Make it a plain method, which may call asyncio.run."
            )
    name = getattr(cls, "name", None)
    info = AdapterInfo(name if isinstance(name, str) and name else cls.__name__, "Your own class.")
    return info, Traits(
        answers_itself=not has("search"),
        thread_safe=getattr(cls, "thread_safe", False) is True,
        reopenable=getattr(cls, "reopenable", False) is True and has("open"),
        remote=has("delete"),
        unmetered=True,
        runs_local_code=".py:" in adapter,
    )


def _import(path: Path, source: bytes) -> types.ModuleType:
    name = f"membench_adapter_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    _allow_sibling_imports(path.parent)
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
        hint = " Install it in membench's environment." if isinstance(error, ModuleNotFoundError) else ""
        raise InputError(f"Cannot load {path}{where}: {describe(error).rstrip('.')}.{hint}") from None
    return module


def _allow_sibling_imports(folder: Path) -> None:
    """Let the file import its neighbours, and not their namesakes beside another adapter.

    The folder goes last on the path, so that a file called `mem0.py` cannot hide the real package.
    """
    others = [other for other in _folders if other != folder]
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        homes = [other for other in others if (folder / top).is_dir() or (folder / f"{top}.py").is_file()]
        if homes and (file := vars(module).get("__file__")):
            places = [place for home in homes for place in (home / top, home / f"{top}.py")]
            if any(Path(file).is_relative_to(place) for place in places):
                del sys.modules[name]
    _folders[:] = [folder, *others]
    ours = list(map(str, _folders))
    sys.path[:] = [*(entry for entry in sys.path if entry not in ours), *ours]
