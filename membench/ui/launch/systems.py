"""Draws the form that chooses memory systems. Each one's options come from its own description."""

from dataclasses import replace
from typing import Any

import streamlit as st

from membench.adapters.protocol import Option
from membench.adapters.registry import Entry, catalogue
from membench.adapters.support.vendor_presets import chosen_preset
from membench.audit.doctor import start_diagnosis
from membench.engine.process.supervisor import Launch
from membench.records import Role
from membench.spec import format_options
from membench.ui import plain
from membench.ui.binding import bound
from membench.ui.clickable import show_clickable
from membench.ui.jobs import BackgroundWork
from membench.ui.launch.draft import Draft, DraftSystem
from membench.ui.launch.readiness import need_of, readiness, require_harmless
from membench.ui.navigation import link
from membench.ui.shell import explained
from membench.ui.state import settings


def choose_systems(draft: Draft) -> list[str]:
    """What stands in the way of the chosen ones."""
    entries = {entry.name: entry for entry in catalogue(settings()) if not entry.local_only}

    def tiles(role: Role) -> None:
        values = {"entries": entries.values(), "role": role, "draft": draft, "need_of": need_of}
        show_clickable("system_tiles", f"{role}_tiles", draft.toggle, **values)

    tiles("contender")
    rows = st.container(gap="xsmall")
    tiles("control")
    obstacles = []
    for system in draft.systems:
        entry = entries.get(system.adapter)
        obstacle = readiness(draft, system, entry).obstacle
        obstacles += [f"{system.label or system.adapter}: {obstacle}"] if obstacle else []
        if entry is None or entry.role == "contender":
            with rows.container(border=True, key=f"draft-system-{system.key}", gap="xsmall"):
                _system_row(draft, system, entry, obstacle)
    return obstacles


def _system_row(draft: Draft, system: DraftSystem, entry: Entry | None, obstacle: str | None) -> None:
    doctor = BackgroundWork(f"doctor {system.key}")

    def diagnose() -> Launch:
        model = draft["answer_model"] or next(iter(draft["judge_models"]), None)
        require_harmless(system, model)
        return start_diagnosis(system.spec, settings(), model)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        plain.show(
            "draft_system",
            name=system.label or system.adapter,
            options=format_options(system.spec.redacted().options),
            summary=entry.info.summary if entry else "",
            obstacle=obstacle,
        )
        with st.popover("Options", key=f"options:{system.key}", on_change="rerun") as options:
            if options.open:
                _options_form(system, entry)
        st.button(
            "Check",
            key=f"check:{system.key}",
            help="Spends a few calls to see that it remembers, keeps dates and speakers, and cleans up.",
            disabled=bool(obstacle),
            on_click=doctor.begin,
            args=(diagnose,),
        )
        st.button(
            "Duplicate", key=f"twin:{system.key}", type="tertiary", on_click=draft.duplicate, args=(system,)
        )
        st.button(
            "Remove",
            key=f"remove:{system.key}",
            type="tertiary",
            on_click=draft.systems.remove,
            args=(system,),
        )
    if obstacle and entry and any(key in obstacle for key in entry.info.keys):
        link("Setup", "Enter it on the Setup page")
    checked = st.session_state.setdefault("checked", {})
    with explained():
        if doctor.pending:
            checked[system.key] = (dict(system.options), doctor.result("Checking"))
    if system.key in checked and checked[system.key][0] == system.options:
        plain.show("checks", checks=checked[system.key][1])


def _options_form(system: DraftSystem, entry: Entry | None) -> None:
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


def _option_widget(system: DraftSystem, option: Option) -> None:
    """Values stay text, as on a command line, and the adapter's own checks explain a bad one."""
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
