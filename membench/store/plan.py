"""Defines the facts about a run that are settled before it starts, and disclosed afterwards."""

from typing import Any

from pydantic import BaseModel, Field

from membench.records import ProcessUsage, RaceEnding, Role

SETTLED = "settled"  # The `stop_reason` of a run that `--until-settled` ended early.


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


class RaceCase(BaseModel):
    id: str
    stratum: str = Field(description="The category of most of its questions.")
    questions: int


class Departure(BaseModel):
    after: int = Field(description="How many conversations the system had.")
    behind: str = Field(description="A system that was surely ahead of it.")


class Race(BaseModel):
    """The plan of an `--until-settled` run, and what its rule has decided."""

    order: list[RaceCase] = Field(description="Every conversation, reached or not, in the seeded order.")
    waves: list[int] = Field(description="How many conversations are done after each wave.")
    margin: float | None = Field(None, description="Systems that are surely this close count as tied.")
    judged: bool = Field(False, description="The rule goes by judging pass 1, and never by overrides.")
    done: int = Field(0, description="Conversations in complete waves.")
    left: dict[str, Departure] = {}
    ending: RaceEnding | None = None

    @property
    def settled(self) -> bool:
        return self.ending in ("one_left", "within_margin")

    @property
    def next_end(self) -> int:
        """How many conversations are done after the next wave."""
        return next(end for end in self.waves if end > self.done)

    def had(self, system: str) -> int:
        """How many conversations the system has had in complete waves."""
        return self.left[system].after if system in self.left else self.done

    def allowed(self, system: str) -> int:
        """How many conversations the system has had, or may still get."""
        return self.had(system) if self.ending or system in self.left else len(self.order)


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
    race: Race | None = None  # Updated after each wave.
    workers: int = 0
    membench_version: str
    command: str
    warnings: list[str] = []
    directory: str = ""  # Where relative paths in the spec start from. Never exported.
