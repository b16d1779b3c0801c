"""Finds the class behind a spec: a built-in, a named entry, a class file or an installed plug-in."""

import importlib
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any

from membench.adapters.loading.adapters_toml import config_path, named_entries
from membench.adapters.loading.options import Constructor, did_you_mean
from membench.adapters.loading.user_code import describe_class, load_class_file
from membench.adapters.protocol import AdapterInfo, Option, Traits
from membench.adapters.system import ResolvedSystem
from membench.errors import InputError, describe
from membench.extras import install_hint
from membench.records import Role
from membench.settings import Settings, load_settings
from membench.spec import RunSpec, SystemSpec, is_local_program, redact_options

__all__ = ["BUILT_IN", "Entry", "ResolvedSystem", "catalogue", "require_no_local_code", "resolve"]

ENTRY_POINT_GROUP = "membench.adapters"
BUILT_IN = {
    "bm25": "baselines.bm25:Bm25",
    "word-overlap": "baselines.simple:WordOverlap",
    "recent": "baselines.simple:Recent",
    "dense": "baselines.dense:Dense",
    "hybrid": "baselines.hybrid:Hybrid",
    "mem0": "vendors.mem0.open_source:Mem0",
    "mem0-platform": "vendors.mem0.platform:Mem0Platform",
    "letta": "vendors.letta:Letta",
    "zep": "vendors.zep:Zep",
    "reme": "vendors.reme.adapter:ReMe",
    "graphiti": "vendors.graphiti.adapter:Graphiti",
    "supermemory": "vendors.supermemory:Supermemory",
    "hindsight": "vendors.hindsight:Hindsight",
    "http": "generic.http:Http",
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
        """It cannot be set up from a form: give it a name in `adapters.toml` instead."""
        return any(option.required and option.local_only for option in self.options)


def resolve(spec: SystemSpec, settings: Settings) -> ResolvedSystem:
    """Raises InputError. A user's file is imported, but its class is not constructed."""
    target = _expand(spec, settings)
    system = _resolve_built_in(target) if target.adapter in BUILT_IN else _resolve_user_code(target, settings)
    if system.built_in and hasattr(system.cls, "version"):  # A program's version, which only it knows.
        system = replace(system, sdk_version=system.create().version())
    if target.adapter == spec.adapter:
        return system
    return replace(system, default_name=target.label or spec.adapter)


def catalogue(settings: Settings) -> list[Entry]:
    """Every adapter that has a name. Imports no SDK and runs none of the user's code."""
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
    settings = settings or load_settings()
    for model in (spec.answer_model or "", *spec.judge_models):
        if is_local_program(model.strip()):
            raise InputError("A model that is a local command can be given on the command line only.")
    for system in spec.adapters:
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
    local = _built_in_class(spec.adapter).info.local_options
    given = [key for key in spec.options if key.replace("-", "_") in local]
    return f"The option {given[0]} of {spec.adapter}" if given else None


def _expand(spec: SystemSpec, settings: Settings) -> SystemSpec:
    """What a name from `adapters.toml` stands for, with the spec's own options on top."""
    if spec.adapter in BUILT_IN or spec.is_class_file:
        return spec
    target = named_entries(settings).get(spec.adapter)
    return target.model_copy(update={"options": target.options | spec.options}) if target else spec


def _built_in_class(name: str) -> Any:
    module, _, class_name = BUILT_IN[name].partition(":")
    try:
        return getattr(importlib.import_module(f"membench.adapters.{module}"), class_name)
    except ImportError as error:
        raise InputError(f"The adapter {name} cannot be imported: {describe(error)}.") from None


def _resolve_built_in(spec: SystemSpec) -> ResolvedSystem:
    cls = _built_in_class(spec.adapter)
    constructor = Constructor(cls, cls.info)
    arguments = constructor.arguments(spec.adapter, spec.options)
    sdk_version = _sdk_version(spec.adapter, cls.info)
    instance = cls(**arguments)
    return ResolvedSystem(
        adapter=spec.adapter,
        default_name=instance.name,
        info=cls.info,
        traits=instance.traits,
        options=redact_options(constructor.applied(arguments) | getattr(instance, "settled_options", {})),
        sdk_version=sdk_version,
        source_sha256=getattr(instance, "source_sha256", None),
        cls=cls,
        arguments=arguments,
        built_in=True,
    )


def _resolve_user_code(spec: SystemSpec, settings: Settings) -> ResolvedSystem:
    sdk_version = source_sha256 = None
    if spec.is_class_file:
        cls, source_sha256 = load_class_file(spec.adapter)
    else:
        cls, sdk_version = _load_plug_in(spec.adapter, settings)
    info, traits = describe_class(cls, spec.adapter)
    constructor = Constructor(cls, info)
    arguments = constructor.arguments(spec.adapter, spec.options)
    options = redact_options(constructor.applied(arguments))
    return ResolvedSystem(
        spec.adapter, info.title, info, traits, options, sdk_version, source_sha256, cls, arguments
    )


def _plug_ins() -> dict[str, metadata.EntryPoint]:
    return {point.name: point for point in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def _load_plug_in(name: str, settings: Settings) -> tuple[type, str | None]:
    points = _plug_ins()
    if name not in points:
        known = list(dict.fromkeys([*BUILT_IN, *named_entries(settings), *points]))
        raise InputError(
            f"Unknown adapter {name}.{did_you_mean(name, known)} "
            f"Choose from {', '.join(known)}, or give FILE.py:Class."
        )
    point = points[name]
    try:
        cls = point.load()
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot load the plug-in {name} ({point.value}): {describe(error)}") from None
    if not isinstance(cls, type):
        raise InputError(f"The plug-in {name} must name a class, and {point.value} is not one.")
    return cls, point.dist.version if point.dist else None


def _sdk_version(adapter: str, info: AdapterInfo) -> str | None:
    try:
        return metadata.version(info.sdk) if info.sdk else None
    except metadata.PackageNotFoundError:
        hint = install_hint(str(info.sdk), info.extra)
        raise InputError(f"The adapter {adapter} needs the package {info.sdk}. {hint}") from None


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
        return replace(entry, lacks=_resolve_built_in(spec).lacks(settings))
    except InputError as error:
        return replace(entry, lacks=str(error))
