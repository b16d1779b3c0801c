"""Finds the class behind a spec: a built-in, a named entry, a class file or an installed plug-in."""

import importlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from membench.adapters.hosting.host import Host
from membench.adapters.hosting.interpreter import find_python
from membench.adapters.loading.adapters_toml import config_path, named_entries
from membench.adapters.loading.options import PYTHON_OPTION, Constructor, did_you_mean
from membench.adapters.loading.source import PickledFactory, Source, installed_version
from membench.adapters.loading.user_code import read_class_file
from membench.adapters.protocol import AdapterInfo, Option, Traits
from membench.adapters.system import ResolvedSystem
from membench.errors import InputError, MembenchError, describe
from membench.extras import install_hint
from membench.model_config import is_local_program
from membench.records import Role
from membench.redaction import redact_options
from membench.settings import Settings, load_settings
from membench.spec import SCRIPT_OBJECT, RunSpec, SystemSpec

__all__ = [
    "BUILT_IN",
    "Entry",
    "ResolvedSystem",
    "catalogue",
    "refuse_local_code",
    "require_no_local_code",
    "resolve",
]

ENTRY_POINT_GROUP = "membench.adapters"
# All that a user's class decides.
_DECLARED_TRAITS = ("answers_itself", "thread_safe", "most_hits", "reopenable", "remote", "shares_store")
_PACKAGE = "membench.adapters."
BUILT_IN = {
    "bm25": "baselines.bm25:Bm25",
    "word-overlap": "baselines.simple:WordOverlap",
    "recent": "baselines.simple:Recent",
    "dense": "baselines.dense:Dense",
    "hybrid": "baselines.hybrid:Hybrid",
    "mem0": "vendors.mem0.open_source:Mem0",
    "mem0-platform": "vendors.mem0.platform:Mem0Platform",
    "letta": "vendors.letta:Letta",
    "zep": "vendors.zep.adapter:Zep",
    "reme": "vendors.reme.adapter:ReMe",
    "graphiti": "vendors.graphiti.adapter:Graphiti",
    "cognee": "vendors.cognee.adapter:Cognee",
    "supermemory": "vendors.supermemory:Supermemory",
    "hindsight": "vendors.hindsight:Hindsight",
    "langgraph": "generic.langgraph.adapter:LangGraph",
    "http": "generic.http.adapter:Http",
    "mcp": "generic.mcp.adapter:Mcp",
    "command": "generic.command.adapter:Command",
    "lwc": "generic.command.presets:Lwc",
    "statefulmemory": "generic.command.presets:StatefulMemory",
    "no-memory": "baselines.controls:NoMemory",
    "refuse": "baselines.controls:Refuse",
    "full-context": "baselines.controls:FullContext",
    "oracle": "baselines.controls:Oracle",
}


@dataclass(frozen=True)
class Entry:
    """An adapter in the catalogue, as the Launch page offers it."""

    name: str
    info: AdapterInfo
    options: tuple[Option, ...] = ()
    role: Role = "contender"
    lacks: str | None = None  # The key, extra or program that its default options need.

    @property
    def local_only(self) -> bool:
        """Whether it needs an option that no form may set, and so needs a name in `adapters.toml`."""
        return any(option.required and option.local_only for option in self.options)


def resolve(spec: SystemSpec, settings: Settings) -> ResolvedSystem:
    """Find the adapter that a spec names, and check its options.

    Raises InputError. A user's code is imported by a process of its own, which lasts until `close`.
    """
    target = _expand(spec, settings)
    system = (_resolve_built_in if target.adapter in BUILT_IN else _resolve_user_code)(target, settings)
    if system.host and system.info.sdk and target.options.get(PYTHON_OPTION):
        system = replace(system, sdk_version=_sdk_version_elsewhere(system, system.host))
    elif hasattr(system.cls, "version"):  # A program's version, which only it knows.
        system = replace(system, sdk_version=system.create().version())
    if target.adapter == spec.adapter:
        return system
    return replace(system, default_name=target.label or spec.adapter)


def catalogue(settings: Settings) -> list[Entry]:
    """List every adapter that has a name, without importing an SDK or running any of the user's code."""
    entries = {name: _built_in_entry(SystemSpec(adapter=name), settings) for name in BUILT_IN}
    for name, target in named_entries(settings).items():
        lacks = _built_in_entry(target, settings).lacks if target.adapter in BUILT_IN else None
        role = entries[target.adapter].role if target.adapter in BUILT_IN else "contender"
        info = AdapterInfo(name, f"From adapters.toml: {target.redacted()}")
        entries.setdefault(name, Entry(name, info, role=role, lacks=lacks))
    for name, point in _plug_ins().items():
        entries.setdefault(name, Entry(name, AdapterInfo(name, f"An installed plug-in: {point.value}")))
    return list(entries.values())


def require_no_local_code(spec: RunSpec, settings: Settings | None = None) -> None:
    """Refuse a spec from a dashboard field or an imported scorecard that chooses code to run here."""
    refuse_local_code(spec.adapters, (spec.answer_model, *spec.judge_models), settings or load_settings())


def refuse_local_code(
    systems: Iterable[SystemSpec], models: Iterable[str | None], settings: Settings
) -> None:
    """As `require_no_local_code`, for systems and models that are no part of a run."""
    for model in filter(None, models):
        if is_local_program(model.strip()):
            raise InputError("A model that is a local command can be given on the command line only.")
    for system in systems:
        if reason := _local_code_in(system):
            raise InputError(
                f"{reason} can be given on the command line only, "
                f'or as name = "SPEC" in {config_path(settings)}.'
            )


def _local_code_in(spec: SystemSpec) -> str | None:
    if spec.is_class_file:
        return f"The class file {spec.adapter}"
    for key, value in spec.options.items():
        if is_local_program(value.strip()):
            return f"A local command as the {key} of {spec.adapter}"
    if spec.adapter not in BUILT_IN:  # Nothing says which options of someone else's code are harmless.
        return f"An option of {spec.adapter}" if spec.options else None
    local = (PYTHON_OPTION, *_built_in_class(spec.adapter).info.local_options)
    given = [key for key in spec.options if key.replace("-", "_") in local]
    return f"The option {given[0]} of {spec.adapter}" if given else None


def _expand(spec: SystemSpec, settings: Settings) -> SystemSpec:
    """Replace a name from `adapters.toml` with the spec that it stands for. The given options win."""
    if spec.adapter in BUILT_IN or spec.is_class_file or spec.adapter.startswith(SCRIPT_OBJECT):
        return spec
    target = named_entries(settings).get(spec.adapter)
    return target.model_copy(update={"options": target.options | spec.options}) if target else spec


def _built_in_class(name: str) -> Any:
    module, _, class_name = BUILT_IN[name].partition(":")
    try:
        return getattr(importlib.import_module(_PACKAGE + module), class_name)
    except ImportError as error:
        raise InputError(f"The adapter {name} cannot be imported: {describe(error)}.") from None


def _resolve_built_in(spec: SystemSpec, settings: Settings) -> ResolvedSystem:
    cls = _built_in_class(spec.adapter)
    hosted = not BUILT_IN[spec.adapter].startswith("baselines.")
    options = dict(spec.options)
    python = options.pop(PYTHON_OPTION, None) if hosted else None
    constructor = Constructor(cls, cls.info)
    arguments = constructor.arguments(spec.adapter, options)
    sdk_version = None if python else _sdk_version(spec.adapter, cls.info)
    instance = cls(**arguments)
    source = Source("built-in", spec.adapter, _PACKAGE + BUILT_IN[spec.adapter])
    settled = getattr(instance, "settled_options", {}) | getattr(instance, "preset_options", {})
    return ResolvedSystem(
        adapter=spec.adapter,
        default_name=instance.name,
        info=cls.info,
        traits=instance.traits,
        options=_disclosed(constructor.applied(arguments) | settled, python),
        sdk_version=sdk_version,
        source_sha256=getattr(instance, "source_sha256", None),
        source=source,
        arguments=arguments,
        cls=cls,
        host=_host(source, options, python, settings) if hosted else None,
    )


def _resolve_user_code(spec: SystemSpec, settings: Settings) -> ResolvedSystem:
    source, sdk_version = _user_source(spec, settings)
    options = dict(spec.options)
    python = None
    try:  # Only a class that loads here and has a parameter called python accepts that option.
        host = _host(source, options, None, settings)
        described = host.describe()
    except MembenchError:
        if not (python := options.pop(PYTHON_OPTION, None)):
            raise
        host = _host(source, options, python, settings)
        described = host.describe()
    return ResolvedSystem(
        adapter=spec.adapter,
        default_name=described["title"],
        info=AdapterInfo(described["title"], "Your own class."),
        traits=Traits(
            unmetered=True,
            runs_local_code=source.kind != "plug-in",
            **{name: described["traits"][name] for name in _DECLARED_TRAITS},
        ),
        options=_disclosed(described["options"], python),
        sdk_version=None if python else sdk_version,
        source_sha256=source.sha256,
        source=source,
        arguments=described["arguments"],
        host=host,
    )


def _user_source(spec: SystemSpec, settings: Settings) -> tuple[Source, str | None]:
    """Return where the user's code is, and the version of its package if it is a plug-in."""
    if isinstance(spec.factory, PickledFactory):
        return spec.factory.source, None
    if spec.factory:
        return PickledFactory(spec.adapter, spec.factory).source, None
    if spec.adapter.startswith(SCRIPT_OBJECT):
        raise InputError(
            f"{spec.adapter.removeprefix(SCRIPT_OBJECT)} was defined in a script or notebook, and its code "
            "is not stored. Run it again from there; a class in a file of its own can be resumed."
        )
    if spec.is_class_file:
        path, content = read_class_file(spec.adapter)
        return Source("file", spec.adapter, str(path), content.decode("latin-1")), None
    point = _plug_in(spec.adapter, settings)
    version = point.dist.version if point.dist else None
    return Source("plug-in", spec.adapter, f"{point.module}:{point.attr or ''}"), version


def _host(source: Source, options: dict[str, str], python: str | None, settings: Settings) -> Host:
    own_path = [*source.import_path, *(str(Path(entry).absolute()) for entry in sys.path)]
    source = replace(source, import_path=[] if python else own_path)
    return Host(source, options, find_python(python) if python else None, settings.start_timeout_s)


def _disclosed(options: dict[str, Any], python: str | None) -> dict[str, Any]:
    return redact_options(options | ({PYTHON_OPTION: python} if python else {}))


def _plug_ins() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def _plug_in(name: str, settings: Settings) -> metadata.EntryPoint:
    points = _plug_ins()
    if name not in points:
        known = list(dict.fromkeys([*BUILT_IN, *named_entries(settings), *points]))
        raise InputError(
            f"Unknown adapter {name}.{did_you_mean(name, known)} "
            f"Choose from {', '.join(known)}, or give FILE.py:Class."
        )
    return points[name]


def _sdk_version(adapter: str, info: AdapterInfo) -> str | None:
    version = installed_version(info.sdk)
    if info.own_environment and version is None:
        raise InputError(
            f"The adapter {adapter} needs an environment of its own. Make one with: uv venv {adapter}-env && "
            f"uv pip install --python {adapter}-env {info.own_environment}. "
            f"Then name the system {adapter}:python={adapter}-env, in the terminal or in adapters.toml."
        )
    if info.sdk and version is None:
        hint = install_hint(info.sdk, info.extra)
        raise InputError(f"The adapter {adapter} needs the package {info.sdk}. {hint}")
    return version


def _sdk_version_elsewhere(system: ResolvedSystem, host: Host) -> str:
    if version := host.describe()["sdk_version"]:
        return str(version)
    host.close()
    where = system.options[PYTHON_OPTION]
    raise InputError(f"The adapter {system.adapter} needs the package {system.info.sdk} in {where}.")


def _built_in_entry(spec: SystemSpec, settings: Settings) -> Entry:
    entry = Entry(spec.adapter, AdapterInfo(spec.adapter, ""))
    try:
        cls = _built_in_class(spec.adapter)
        options = tuple(Constructor(cls, cls.info).options.values())
        traits = getattr(cls, "traits", None)
        entry = Entry(
            spec.adapter, cls.info, options, traits.role if isinstance(traits, Traits) else "contender"
        )
        if any(option.required for option in options) and not spec.options:
            return entry
        return replace(entry, lacks=_resolve_built_in(spec, settings).lacks(settings))
    except InputError as error:
        return replace(entry, lacks=str(error))
