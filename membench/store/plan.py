"""Defines the facts about a run that are settled before it starts, and disclosed afterwards."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from membench.records import ProcessUsage, RaceEnding, Role, ServedModel

SETTLED = "settled"  # The `stop_reason` of a run that `--until-settled` ended early.
# The run's notes that hold one of these are warnings too.
DISCARDED = "was discarded by the user"
ANSWER_FILE = "The answer file"
DROPPED = "questions that the user dropped after the run: "  # Starts a reason in `narrowed`.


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

    def has_code_of(self, other: "SystemPlan") -> bool:
        """Whether the two have the same SDK version, and the same class file or config."""
        return (self.sdk_version, self.source_sha256) == (other.sdk_version, other.source_sha256)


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


class GoldEdit(BaseModel):
    """The user's change to one question, made after the run."""

    question: str
    was: str
    now: str | None = Field(description="Null if the question was dropped.")
    cost_usd: float | None = Field(0.0, description="Of judging it again; null if unknown.")


def edited_golds(edits: Sequence[GoldEdit]) -> dict[str, str | None]:
    """By question id, the gold that now differs from the data's, or None for a dropped question."""
    touched = {edit.question for edit in edits if edit.now not in (None, edit.was)}
    latest = {edit.question: edit.now for edit in edits}
    return {id_: gold for id_, gold in sorted(latest.items()) if gold is None or id_ in touched}


def dropped_questions(edits: Sequence[GoldEdit]) -> list[str]:
    """Return the ids of the questions that are dropped now, in order."""
    return [id_ for id_, gold in edited_golds(edits).items() if gold is None]


class Origin(BaseModel):
    """What the bundle behind an imported run states. It is shown, and never acted on."""

    sha256: str  # Of the bundle's content.
    id: str
    created_at: float
    unsettled_usd: float
    ingested_by: str | None
    spec: dict[str, Any]
    last_pass: int  # Later judging passes were added here.
    audits: dict[str, dict[str, Any]]  # By system.
    report_cards: dict[int, list[dict[str, Any]]]  # By pass, the newest first.


class Extension(BaseModel):
    """What `--extend` added to an earlier run, whose results were taken over."""

    of: str = Field(pattern=r"^\w{1,40}$", description="The earlier run.")
    at: str = Field(description="When it was extended.")
    questions: tuple[int, int] = Field(description="Before and after.")
    conversations: tuple[int, int] = Field(description="Before and after.")
    systems: list[str] = Field([], description="Those that joined.")
    results_kept: int = 0
    ingested_again: dict[str, int] = Field({}, description="By system, conversations that it had before.")
    passes_left: int = Field(0, description="The earlier run's other judging passes, which stay with it.")
    data_sha256: str | None = Field(None, description="The earlier run's, if the data has grown since.")


class Original(BaseModel):
    """The scorecard that a run repeats."""

    id: str  # Of its run.
    source: str  # Where it is stored: the id of a run or of an imported scorecard.
    sha256: str  # The data must have this hash.
    looks: int = 1


class RunPlan(BaseModel):
    dataset: DatasetPlan
    systems: list[SystemPlan]
    categories: list[str]  # Those selected, in display order.
    category_ids: dict[str, str] = {}
    processes: dict[str, ProcessUsage] = {}  # By system. Like warnings, they are added as the run goes.
    served_models: list[ServedModel] = []  # Likewise.
    smoke: bool = False
    narrowed: list[str] = []  # Why the selection is not the benchmark's standard set; empty if it is.
    headline: str = "accuracy"
    keyless_headline: str | None = None
    reader: dict[str, Any] | None = None  # Model, endpoint, mode and limits. None without a reader.
    reader_prompts: dict[str, str] = {}
    token_estimate: str = ""
    errata: dict[str, Any] | None = None  # Source and hash of the list of faulty golds.
    gold_edits: list[GoldEdit] = []  # Oldest first.
    ingestions: int = 0  # For each system: its cases, over all repeats.
    race: Race | None = None  # Updated after each wave.
    extensions: list[Extension] = []  # Oldest first.
    looks: int = Field(1, ge=1, le=10**4)  # How many verdicts these questions have had, as the sample grew.
    histories: dict[str, str] = {}  # By case, a hash of its messages alone. Only for the user's own data.
    borrows_from: list[str] = []  # Earlier runs whose kept memories it may search, while they last.
    repeat_of: Original | None = None
    workers: int = 0
    membench_version: str
    command: str
    warnings: list[str] = []
    imported: Origin | None = None
    recording: bool = False  # It is a shipped example, which ranks nothing. A bundle carries the mark.
    directory: str = ""  # Where relative paths in the spec start from. Never exported.
