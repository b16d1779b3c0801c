"""Shows text literally.

Streamlit reads Markdown in most labels and messages, where an image makes the browser fetch a URL. So text
from a data set, a model, an error or the user goes through this module, `st.text`, `st.code`, `st.dataframe`
or the options of a select box, and nowhere else.
"""

from collections.abc import Iterable
from typing import Any, Literal

import streamlit as st
from jinja2 import Environment, PackageLoader, StrictUndefined

from membench.reports import wording
from membench.reports.names import renamer, short_names
from membench.store.opinions import title_of
from membench.ui.field_names import in_page_words

Tone = Literal["info", "success", "warning", "error", "quiet"]

_templates = Environment(
    loader=PackageLoader("membench.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    percent=wording.percent,
    dollars=wording.dollars,
    seconds=wording.seconds,
    counted=wording.counted,
    category_name=wording.category_name,
    short_names=short_names,
    renamer=renamer,
    finding=title_of,
    in_page_words=in_page_words,
    number="{:,}".format,
)


def render(template: str, /, **values: Any) -> str:
    """Fill in `templates/{template}.html`, with every value escaped."""
    return _templates.get_template(f"{template}.html").render(values)


def show(template: str, /, **values: Any) -> None:
    st.html(render(template, **values))


def heading(title: str, subtitle: str = "") -> None:
    show("heading", title=title, subtitle=subtitle)


def section(title: str, subtitle: str = "") -> None:
    show("section", title=title, subtitle=subtitle)


def notice(message: str, tone: Tone = "info") -> None:
    show("notice", message=message, tone=tone)


def caption(text: str) -> None:
    show("caption", text=text)


def empty(title: str, advice: str) -> None:
    """Say that there is nothing to show, and what to do about it."""
    show("empty", title=title, advice=advice)


def tiles(figures: Iterable[tuple[str, str, str]]) -> None:
    """Show a row of figures, each given as a label, a value and a tooltip."""
    show("tiles", figures=figures)
