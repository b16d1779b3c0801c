"""Binds the page's widgets to the workspace's saved choices."""

from collections.abc import Callable
from typing import Any

from membench.drafting.workspace import Workspace
from membench.ui.binding import bound


def field(
    workspace: Workspace, name: str, tidy: Callable[[Any], Any] = lambda value: value, *, hide: bool = False
) -> dict[str, Any]:
    """Return the keywords for one choice's widget. With `hide`, the widget is shown empty."""
    value = "" if hide else getattr(workspace.choices(), name)
    return bound(f"logs:{workspace.id}:{name}", value, lambda typed: workspace.change(**{name: tidy(typed)}))
