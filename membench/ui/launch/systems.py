"""Draws the choice of memory systems, and a field for each option that a system describes."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from membench.adapters.protocol import Option
from membench.adapters.registry import Entry, catalogue
from membench.adapters.support.vendor_presets import chosen_preset
from membench.audit.jobs import estimate_doctor, start_doctor
from membench.audit.spec import ProbeSpec
from membench.engine.planning.destinations import destinations
from membench.spec import RunSpec, format_options
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.clickable import show_clickable
from membench.ui.doctor import show_doctor, show_estimate
from membench.ui.jobs import BackgroundWork, estimate_on_request
from membench.ui.launch.datasets import OpenedData
from membench.ui.launch.form import ChosenSystem, RunForm
from membench.ui.launch.readiness import need_of, readiness, require_harmless
from membench.ui.navigation import link
from membench.ui.shell import explained
from membench.ui.spending import read_spending
from membench.ui.state import settings


def choose_systems(form: RunForm, opened: OpenedData | None) -> list[str]:
    """Draw the step, and return the reasons why any of the chosen systems cannot start."""
    entries = {entry.name: entry for entry in catalogue(settings()) if not entry.local_only}
    contenders = [
        (each, need_of(form, each, opened)) for each in entries.values() if each.role == "contender"
    ]
    first = [(each, need) for each, need in contenders if form.has(each.name) or not need.obstacle]
    show_clickable(
        "system_tiles",
        "system_tiles",
        form.toggle,
        first=first,
        others=[each for each in contenders if each not in first],
        references=[each for each in entries.values() if each.role == "control"],
        form=form,
    )
    # A system that needed attention stays in view. Otherwise it would vanish as soon as its option is fixed.
    in_view: set[str] = st.session_state.setdefault("systems_in_view", set())
    open_rows = st.container(gap="xsmall")
    folded_rows = st.expander("Options and checks of the chosen systems")
    obstacles = []
    for system in form.systems:
        entry = entries.get(system.adapter)
        if obstacle := readiness(form, system, entry, opened).obstacle:
            obstacles.append(f"{system.label or system.adapter}: {obstacle}")
            in_view.add(system.key)
        if entry is None or entry.role == "contender":
            rows = open_rows if system.key in in_view else folded_rows
            with rows.container(border=True, key=f"chosen-system-{system.key}", gap="xsmall"):
                _system_row(form, system, entry, obstacle)
    return obstacles


def _system_row(form: RunForm, system: ChosenSystem, entry: Entry | None, obstacle: str | None) -> None:
    doctor = BackgroundWork(f"doctor {system.key}")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        plain.show(
            "chosen_system",
            name=system.label or system.adapter,
            options=format_options(system.spec.redacted().options),
            summary=entry.info.summary if entry else "",
            obstacle=obstacle,
        )
        with st.popover("Options", key=f"options:{system.key}", on_change="rerun") as options:
            if options.open:
                _options_form(system, entry)
                if not obstacle:
                    _estimate_of_check(form, system)
        st.button(
            "Check",
            key=f"check:{system.key}",
            help="Spends a few calls to see that it remembers, keeps dates and speakers, and cleans up.",
            disabled=bool(obstacle),
            on_click=doctor.begin,
            args=(lambda: start_doctor(_check_of(form, system), settings()),),
        )
        st.button(
            "Duplicate", key=f"twin:{system.key}", type="tertiary", on_click=form.duplicate, args=(system,)
        )
        st.button(
            "Remove",
            key=f"remove:{system.key}",
            type="tertiary",
            on_click=form.systems.remove,
            args=(system,),
        )
    if obstacle and entry and any(key in obstacle for key in entry.info.keys):
        link("Setup", "Enter it on the Setup page")
    checked = st.session_state.setdefault("checked", {})
    with explained():
        if doctor.pending:
            checked[system.key] = (dict(system.options), doctor.started("Checking"))
        if system.key in checked and checked[system.key][0] == system.options:
            show_doctor(checked[system.key][1])
            if form["benchmark"] == "custom" and form["data"]:
                _offer_check_on_own_data(form, system, doctor)


def _offer_check_on_own_data(form: RunForm, system: ChosenSystem, doctor: BackgroundWork) -> None:
    chosen = {name: form[name] for name in ("benchmark", "data", "benchmark_options")}
    own = RunSpec(**chosen, adapters=[system.spec])
    st.button(
        "Check with my data",
        key=f"check_own:{system.key}",
        on_click=doctor.begin,
        args=(lambda: start_doctor(_check_of(form, system), settings(), own),),
    )
    plain.caption(f"It uses up to 25 messages of one person. {destinations(own, settings())}")


def _check_of(form: RunForm, system: ChosenSystem) -> ProbeSpec:
    """Describe the check of one system, with the model, budget and prices that are set for the run."""
    model = next(iter(form.models), None)
    require_harmless(system, model)
    spending = read_spending(form.first_spending, form.typed_spending, form.models)
    return ProbeSpec(adapters=[system.spec], answer_model=model, **dict(spending))


def _estimate_of_check(form: RunForm, system: ChosenSystem) -> None:
    plain.caption("Check spends a few calls, with the budget, prices and model options of the run.")
    with explained():
        spec = _check_of(form, system)
        start = partial(estimate_doctor, spec, settings())
        if estimate := estimate_on_request(f"doctor {system.key}", spec.model_dump_json(), start):
            show_estimate(estimate)


def _options_form(system: ChosenSystem, entry: Entry | None) -> None:
    offered = [option for option in (entry.options if entry else ()) if not option.local_only]
    if entry and (preset := chosen_preset(entry.info, system.options)):
        offered = [replace(each, default=preset.options.get(each.name, each.default)) for each in offered]
    offered.sort(key=lambda option: option.name != "preset")
    switches = [option for option in offered if option.kind is bool]
    others = [option for option in offered if option.kind is not bool]
    columns = 1 + (len(others) > 1) + (len(others) > 5)
    with st.container(width=max(220 * columns, 300)):
        if switches:
            with st.container(horizontal=True, gap="medium"):
                for option in switches:
                    _option_widget(system, option)
        with st.grid(columns, min_column_width=160):
            st.text_input(
                "Label",
                placeholder=system.adapter,
                help="Its name in this run.",
                **bound(f"label:{system.key}", system.label, lambda text: setattr(system, "label", text)),
            )
            for option in others:
                _option_widget(system, option)


def _option_widget(system: ChosenSystem, option: Option) -> None:
    """Draw one option's field. Its value stays text, as in a terminal, and the adapter checks it."""
    default = "" if option.default is None else _as_text(option.default)
    given = next(
        (text for name, text in system.options.items() if name.replace("-", "_") == option.name), None
    )

    def store(value: Any) -> None:
        text = _as_text(value).strip()
        kept = {name: each for name, each in system.options.items() if name.replace("-", "_") != option.name}
        system.options = kept | ({} if text in ("", default) else {option.name: text})

    def tied(value: Any) -> dict[str, Any]:
        return bound(f"option:{system.key}:{option.name}", value, store) | {"help": option.help or None}

    label = option.name.replace("_", " ").capitalize()
    if option.kind is bool:
        st.toggle(label, **tied((given or default).lower() in ("true", "yes", "on", "1")))
    elif option.choices:
        st.selectbox(label, dict.fromkeys([*option.choices, given or default]), **tied(given or default))
    else:
        st.text_input(
            label,
            type="password" if option.secret else "default",
            placeholder="Required" if option.required else default,
            **tied(given or ""),
        )


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
