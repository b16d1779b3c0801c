"""Keeps a page's selection and filters in its URL, and draws the widgets that change them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self
from urllib.parse import urlencode

import streamlit as st

from membench.ui.binding import bound


@dataclass(frozen=True)
class UrlView:
    """A page's view, with a field for each URL parameter. A change of filter goes back to the first page."""

    run: str = ""
    page: str = ""

    @classmethod
    def of(cls, parameters: Mapping[str, str]) -> Self:
        return cls(**{each.name: parameters[each.name] for each in fields(cls) if parameters.get(each.name)})

    def parameters(self, **changes: str) -> dict[str, str]:
        defaults = asdict(type(self)())
        return {name: value for name, value in (asdict(self) | changes).items() if value != defaults[name]}

    def url(self, **changes: str) -> str:
        return "?" + urlencode(self.parameters(**changes))

    def bound(self, name: str, value: str | None, *, clearing: tuple[str, ...] = ()) -> dict[str, Any]:
        """Return the keywords for one field's widget. A change empties the fields in `clearing`."""
        latest = f"latest_{type(self).__name__}"
        st.session_state[latest] = self

        def store(chosen: str | None) -> None:
            # Start from the latest view, since after two quick changes the URL still lacks the first.
            changes = dict.fromkeys(("page", *clearing), "") | {name: chosen or ""}
            changed = st.session_state[latest] = self.of(st.session_state[latest].parameters(**changes))
            st.query_params.from_dict(changed.parameters())

        return bound(f"filter_{name}", value, store)

    def choose(
        self,
        name: str,
        label: str,
        value: str,
        options: Mapping[str, str],
        clearing: tuple[str, ...] = (),
        **widget: Any,
    ) -> None:
        shown = dict(options) | ({value: value} if value and value not in options else {})
        st.selectbox(
            label,
            shown,
            None,
            format_func=shown.__getitem__,
            placeholder=label,
            label_visibility="collapsed",
            **self.bound(name, value or None, clearing=clearing),
            **widget,
        )


def whole_number(text: str) -> int:
    """Read a URL parameter as a whole number. Anything else counts as 0."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0
