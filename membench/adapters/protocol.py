"""Defines an adapter's context and self-description. `docs/your-own-adapter.md` lists the hooks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from membench.records import Role

if TYPE_CHECKING:  # A system's own process imports this module, and may have no pydantic.
    from membench.models.interface import Models
    from membench.settings import Settings

OPTIONAL_HOOKS = ("open", "list_memories", "forget", "delete", "close")
# A key of the saved state, set while a server works on a whole history that is paid for. If the run stops
# then, a resume reopens the memory and calls `load_sessions` again, which must only wait.
SUBMITTED = "history_submitted"


@dataclass(frozen=True)
class Context:
    """An adapter's workspace and services, passed to the optional `open` hook before any other call."""

    namespace: str  # Fresh for each system, case and attempt: "membench-" and random hex digits.
    workspace: Path  # A folder of this namespace's own.
    models: "Models"
    settings: "Settings"
    state: Mapping[str, Any]  # What `save_state` last got. Empty unless `reopened`.
    save_state: Callable[[Mapping[str, Any]], None]  # Takes JSON; returns once it is on disk.
    warn: Callable[[str], None]  # Puts a degradation or a silent loss on the scorecard.
    reopened: bool = False  # The namespace exists already: attach to it, create nothing.
    acknowledged: bool = False  # The user accepts that this case holds sensitive-looking text.
    # Set only in an audit: one folder for all the users of a check. Keep them in one store there, as a
    # deployment would, told apart by `namespace`, and have `delete` call the system's own delete.
    shared_workspace: Path | None = None


@dataclass(frozen=True)
class Traits:
    """How one configuration of an adapter behaves."""

    role: Role = "contender"
    answers_itself: bool = False
    thread_safe: bool = False
    plain_computation: bool = False  # Thread-safe and unable to hang, so called in place, with no time limit.
    reopenable: bool = False  # `open` with `reopened` restores the memory without ingesting.
    remote: bool = False  # It leaves something elsewhere, which `delete` removes.
    shares_store: bool | None = None  # In an audit, its users are in one store. None if it does not say.
    home_folder: str | None = None  # Its store, where that is in membench's home and not in a workspace.
    adapter_files: tuple[str, ...] = ()  # Patterns of the adapter's own copies of a history, in a workspace.
    unmetered: bool = False  # It may call models that membench never sees.
    exempt: bool = False  # From k and the context budget. Built-in controls only.
    most_hits: int | None = None  # The largest k that one search accepts, if it has a limit.
    wants_evidence: bool = False  # Searched by `search_evidence(query, ids)`. The oracle only.
    runs_local_code: bool = False  # A class file or a program of the user's choosing.
    labels: tuple[str, ...] = ()  # Shown beside the name, such as "no extraction".


@dataclass(frozen=True)
class Option:
    name: str
    kind: type[str] | type[int] | type[float] | type[bool]
    default: Any
    help: str = ""
    choices: tuple[str, ...] = ()
    required: bool = False
    secret: bool = False
    local_only: bool = False  # Never offered as a dashboard field.


Preset = Literal["default", "vendor"]
PRESET_HELP = {
    "preset": "Choose vendor to copy the settings of the vendor's own benchmark, as far as they can"
    " be matched."
}


@dataclass(frozen=True)
class VendorPreset:
    """The set-up of a vendor's own benchmark."""

    source: str
    options: Mapping[str, Any]
    hits: int | None = None  # How many it reads for a question, if it counts them.
    unmatched: tuple[str, ...] = ()


@dataclass(frozen=True)
class AdapterInfo:
    """What the Launch page and `doctor` say about an adapter."""

    title: str
    summary: str
    keys: tuple[str, ...] = ()  # Environment variables that it can use.
    sdk: str | None = None  # The distribution whose version is disclosed.
    extra: str | None = None  # The membench extra that installs `sdk`.
    own_environment: str | None = None  # What to install for `python=PATH`, if `sdk` clashes with ours.
    option_help: Mapping[str, str] = field(default_factory=dict)
    local_options: tuple[str, ...] = ()  # Options that name a program or a file of code to run.
    tuned_on: Mapping[str, str] = field(default_factory=dict)  # By benchmark: the cases behind its defaults.
    vendor_preset: VendorPreset | None = None  # Its constructor needs `preset` and `@applies_preset`.


@dataclass(frozen=True)
class CallEstimate:
    """Model calls that a system is expected to make itself."""

    model: str
    calls: int
    input_tokens: int
    output_tokens: int
