"""Fair, reproducible bake-offs between memory layers for AI agents.

The names in `__all__` are the public API. Every submodule is private and may change.
"""

from membench.records import Hit, Query, Session, Turn

__version__ = "0.1.0"
__all__ = ["Hit", "Query", "Session", "Turn", "__version__"]
