"""Draws the choice of the benchmark and of where its data comes from."""

from pathlib import Path
from typing import Any

import streamlit as st

from membench.benchmarks.custom import TEMPLATE_FORMATS, template
from membench.benchmarks.downloading.downloads import is_downloaded
from membench.benchmarks.protocol import Benchmark, BenchmarkOption
from membench.benchmarks.registry import benchmark_names, get_benchmark, variant_named
from membench.drafting.workspace import Workspace
from membench.errors import InputError
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.clickable import show_clickable
from membench.ui.field_names import in_page_words
from membench.ui.jobs import progress_bar
from membench.ui.launch.browser import browse, show_understood
from membench.ui.launch.datasets import DataSource, OpenedData
from membench.ui.launch.form import RunForm
from membench.ui.launch.own_data import choose_own_data
from membench.ui.navigation import go, link
from membench.ui.shell import explained
from membench.ui.state import settings

_MAIN = ("custom", "demo", "locomo", "longmemeval", "beam")


def choose_data(form: RunForm) -> tuple[OpenedData | None, list[str]]:
    """Draw the step. Return the data if it has been read, and any reasons why a run cannot start on it."""
    source = DataSource.of(form)
    benchmark = source.benchmark
    first = dict.fromkeys([*_MAIN, benchmark.name])
    cards = {each.name: (each, _availability(each, form)) for each in map(get_benchmark, benchmark_names())}
    show_clickable(
        "benchmark_cards",
        "benchmark_cards",
        form.choose_benchmark,
        first=[cards[name] for name in first],
        others=[card for name, card in cards.items() if name not in first],
        chosen=benchmark.name,
    )
    with st.container(gap="xsmall"):
        about = st.container(horizontal=True, vertical_alignment="center", gap="xsmall")
        with about:
            licence = f" Licence: {benchmark.licence}." if benchmark.downloads(None) else ""
            plain.caption(benchmark.summary + licence)
        if benchmark.needs_data:
            choose_own_data(form)
            link("Logs", "Have chat logs but no questions? Start from an export")
        try:
            opened, fault = source.if_quick(), None
        except InputError as error:
            opened, fault = None, in_page_words(str(error))
        unread = not (opened or fault or source.lacking)
        reading = unread and about.button(_reading_label(source), icon=":material/download:")
        if opened and about.button("Browse", icon=":material/forum:", help="Read its conversations."):
            st.session_state["connecting"] = False  # Only one dialog can be open.
            browse(opened)
        if benchmark.needs_data:
            with about.popover("Templates"):
                for suffix in TEMPLATE_FORMATS:
                    name = f"conversations.{suffix}"
                    st.download_button(name, template(suffix), name, on_click="ignore", width="stretch")
        with about.popover("Variant and details" if benchmark.variants else "Details"):
            _details(form, benchmark)
        if reading:
            with explained(), progress_bar("Reading the data") as progress:
                source.open(progress)
                st.rerun()
        if form.data_problem:
            plain.notice(form.data_problem, "warning")
        if opened and benchmark.needs_data:
            show_understood(opened.understood)
        if fault:
            plain.notice(fault, "error")
            if benchmark.needs_data and Path(form["data"] or "?").exists():
                _offer_as_logs(form["data"])
    if source.lacking:
        return None, ["Upload your data, or give its path."]
    return opened, ["The data cannot be read. Step 1 says why."] if fault else []


def _details(form: RunForm, benchmark: Benchmark) -> None:
    plain.show("benchmark_facts", benchmark=benchmark)
    if benchmark.variants or benchmark.options:
        with st.container(horizontal=True):
            _choose_variant(form, benchmark)
            for option in benchmark.options:
                _choose_option(form, option)
    if benchmark.downloads(None):
        plain.caption("You can use a copy of your own instead of the download.")
        choose_own_data(form)


def _offer_as_logs(path: str) -> None:
    if st.button("Read it as chat logs, and make questions"):
        workspace = Workspace.new(settings().home)
        workspace.change(logs=str(Path(path).absolute()))
        go("Logs", id=workspace.id)


def _availability(benchmark: Benchmark, form: RunForm) -> tuple[str, str]:
    """Return what a benchmark's tile says about its data, and the tone of those words."""
    chosen = benchmark.name == form["benchmark"]
    if chosen and form["data"]:
        return "your file", "info"
    if benchmark.needs_data:
        return "upload or path", "quiet"
    downloads = benchmark.downloads(variant_named(benchmark, form["variant"]) if chosen else None)
    if not downloads:
        return "ready", "success"
    return (
        ("downloaded", "success") if is_downloaded(downloads, settings().home) else ("to download", "quiet")
    )


def _reading_label(source: DataSource) -> str:
    sizes = [download.size for download in source.to_download]
    if not sizes:
        return "Read the data"
    return f"Download ({sum(size or 0 for size in sizes) / 1e6:,.1f} MB)" if all(sizes) else "Download"


def _choose_variant(form: RunForm, benchmark: Benchmark) -> None:
    if benchmark.variants:
        # With none chosen, the variant is the benchmark's first, or is detected from the user's own file.
        st.selectbox(
            "Variant",
            benchmark.variants,
            None,
            placeholder="As the file" if form["data"] else benchmark.variants[0],
            width=180,
            **bound(
                f"variant:{benchmark.name}",
                variant_named(benchmark, form["variant"]),
                lambda name: form.values.update(variant=name),
            ),
        )


def _choose_option(form: RunForm, option: BenchmarkOption) -> None:
    def store(value: str) -> None:
        options = form["benchmark_options"] | {option.name: value}
        if value in ("", option.default):
            del options[option.name]
        form.values["benchmark_options"] = options

    label, value = (
        option.name.replace("_", " ").capitalize(),
        form["benchmark_options"].get(option.name, option.default),
    )
    widget: dict[str, Any] = bound(f"option:{form['benchmark']}:{option.name}", value, store) | {
        "help": option.help,
        "width": 180,
    }
    if option.choices:
        st.selectbox(label, dict.fromkeys([*option.choices, value]), **widget)
    else:
        st.text_input(label, **widget)
