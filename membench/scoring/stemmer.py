"""Stems words with NLTK's Porter stemmer, which LoCoMo's official F1 uses."""

import sys
import threading
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

_PORTER = "nltk.stem.porter"
_importing = threading.Lock()


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    with _importing:
        return _porter()(word)


@cache
def _porter() -> Callable[[str], str]:
    try:
        module = import_module(_PORTER) if "nltk" in sys.modules else _import_without_initialisers()
    except ImportError:  # Another release may need them.
        module = import_module(_PORTER)
    stem_word: Callable[[str], str] = module.PorterStemmer().stem
    return stem_word


def _import_without_initialisers() -> ModuleType:
    """NLTK's `__init__` files import all of NLTK and much of SciPy: a tenth of a judged LoCoMo run."""
    try:
        for package in ("nltk", "nltk.stem"):
            if spec := find_spec(package):
                sys.modules[package] = module_from_spec(spec)
        return import_module(_PORTER)
    finally:  # A later `import nltk` gets the whole package.
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == "nltk"]:
            del sys.modules[name]
