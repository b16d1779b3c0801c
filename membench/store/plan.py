"""Defines the facts about a run that are settled before it starts, and disclosed afterwards."""

from typing import Any

from pydantic import BaseModel

from membench.records import ProcessUsage, Role


class SystemPlan(BaseModel):
    name: str
    adapter: str
    options: dict[str, Any] = {}  # Every option as it applied, defaults included, secrets redacted.
    sdk_version: str | None = None
    role: Role = "contender"
    answers_itself: bool = False
    exempt: bool = False
    unmetered: bool = False  # It may call models that membench never sees, so its cost is unknown.
    labels: list[str] = []
    source_sha256: str | None = None  # Of the class file or command config, where there is one.


class DatasetPlan(BaseModel):
    name: str
    variant: str | None
    revision: str | None
    sha256: str
    pinned: bool
    licence: str
    differs_from_pin: bool = False
    options: dict[str, str] = {}
    notes: list[str] = []
    citation: str = ""


class RunPlan(BaseModel):
    dataset: DatasetPlan
    systems: list[SystemPlan]
    categories: list[str]  # Those selected, in display order.
    category_ids: dict[str, str] = {}
    processes: dict[str, ProcessUsage] = {}  # By system. Like warnings, they are added as the run goes.
    smoke: bool = False
    narrowed: list[str] = []  # Why the selection is not the benchmark's standard set; empty if it is.
    headline: str = "accuracy"
    keyless_headline: str | None = None
    reader: dict[str, Any] | None = None  # Model, endpoint, mode and limits. None without a reader.
    reader_prompts: dict[str, str] = {}
    token_estimate: str = ""
    errata: dict[str, Any] | None = None  # Source and hash of the list of faulty golds.
    ingestions: int = 0  # For each system: its cases, over all repeats.
    workers: int = 0
    membench_version: str
    command: str
    warnings: list[str] = []
    directory: str = ""  # Where relative paths in the spec start from. Never exported.
