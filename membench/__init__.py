"""Fair, reproducible bake-offs between memory layers for AI agents.

The names in `__all__` are the public API. Every submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from membench.errors import InputError, MembenchError

if TYPE_CHECKING:
    from membench.adapters.protocol import Context
    from membench.api import gate, load_scorecard, run
    from membench.records import Hit, Query, Session, Turn
    from membench.reports.model import Scorecard
    from membench.spec import RunSpec

__version__ = "0.3.0"
__all__ = [
    "Context",
    "Hit",
    "InputError",
    "MembenchError",
    "Query",
    "RunSpec",
    "Scorecard",
    "Session",
    "Turn",
    "__version__",
    "gate",
    "load_scorecard",
    "run",
]

# Imported on first use, so that an adapter's `import membench` and `membench --help` stay instant.
_LAZY = {
    "Context": "adapters.protocol",
    **dict.fromkeys(("Hit", "Query", "Session", "Turn"), "records"),
    "RunSpec": "spec",
    "Scorecard": "reports.model",
    **dict.fromkeys(("gate", "load_scorecard", "run"), "api"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'membench' has no attribute {name!r}")
        return getattr(import_module(f"membench.{_LAZY[name]}"), name)
