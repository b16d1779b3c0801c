"""NLTK's Porter stemmer, which LoCoMo's official F1 uses, without the rest of NLTK.

`import nltk` runs a package initialiser that imports every part of NLTK and much of SciPy. The stemmer
needs none of that, so its file is loaded by itself. `sys.modules` is left alone, so a memory system that
imports NLTK gets the whole package as usual.
"""

import builtins
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType, SimpleNamespace
from typing import Any


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    return _porter()(word)


@cache
def _porter() -> Callable[[str], str]:
    try:
        module = _load_alone("nltk.stem.porter")
    except (ImportError, AttributeError):  # Another release may lay its files out differently.
        module = import_module("nltk.stem.porter")
    stem_word: Callable[[str], str] = module.PorterStemmer().stem
    return stem_word


@cache
def _load_alone(name: str) -> ModuleType:
    """Run one module of NLTK, and those it imports, but no package's `__init__`."""
    package, *parts = name.split(".")
    spec = find_spec(package)
    for part in parts:
        spec = spec and PathFinder.find_spec(part, spec.submodule_search_locations)
    if spec is None or spec.loader is None or spec.submodule_search_locations:
        raise ImportError(name)
    module = module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    spec.loader.exec_module(module)
    return module


def _import(
    name: str, scope: Any = None, local: Any = None, names: Sequence[str] = (), level: int = 0
) -> Any:
    if name == "nltk" and names:
        return SimpleNamespace(**{part: _load_alone(f"nltk.{part}") for part in names})
    if name.startswith("nltk.") and names:
        return _load_alone(name)
    return builtins.__import__(name, scope, local, names, level)
