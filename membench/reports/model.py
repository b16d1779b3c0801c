"""Defines the scorecard document. Fields may be added to format 1, but never renamed or removed."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from membench.records import Basis, FoundTest, Granularity, JobState, Outcome, ServedModel
from membench.reports.audit_model import SystemAudit
from membench.store.plan import DatasetPlan, Extension, GoldEdit, Race, SystemPlan

FORMAT = 1
FILTERED = "filtered after the run"  # How the reason begins that a filtered export adds to `narrowed`.
Coverage = Literal["recording", "smoke", "partial", "complete"]


class _Part(BaseModel):
    model_config = ConfigDict(
        extra="allow", allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class RunInfo(_Part):
    id: str
    state: JobState
    stop_reason: str | None
    pass_number: int | None = Field(alias="pass", description="The judging pass behind the figures.")
    scored: bool = Field(description="True for a complete run with the official scorer's verdicts.")
    kind: str = Field("bake-off", description='"bake-off", or "answers" for answers made elsewhere.')
    name: str | None = None
    note: str = ""
    created_at: str | None = None
    imported: bool = Field(False, description="It came in a bundle, whose records are taken as stated.")
    recording: bool = Field(False, description="It is a recorded example, which ranks nothing.")
    ingested_by: str | None = Field(None, description="The other run that paid for its memories, if one did.")
    repeat_of: str | None = Field(None, description="The run whose scorecard this one repeats.")
    unsettled_usd: float = Field(0.0, description="The worst case of calls whose cost was never learnt.")
    discarded_checks_usd: float = Field(0.0, description="Spent on checking the judges of discarded passes.")


class Dataset(_Part, DatasetPlan):
    """Identifies exactly which data was used."""


class Prompt(_Part):
    text: str
    sha256: str


class JudgeCheck(_Part):
    """A short test of a judge, on plainly right and plainly wrong answers made from a run's golds."""

    result: Literal["pass", "fail", "not_verified", "not_needed"]
    summary: str
    probes: int = 0
    cost_usd: float | None = Field(0.0, description="What this run paid for it; null if unknown.")


class Judging(_Part):
    """One judging pass."""

    pass_number: int = Field(alias="pass")
    source: str = Field("judge", description='"judge", or "official" or "imported" if from a file.')
    models: list[str] = []
    style: str = "strict"
    double_check: bool = False
    endpoint: str | None = None
    prompts: dict[str, str] = Field({}, description="Each prompt's SHA-256, by name.")
    own_prompt: str | None = Field(None, description="The text of the user's prompt file.")
    check: JudgeCheck | None = Field(None, description="Null if the judge has not been checked.")
    report_card: dict[str, Any] | None = Field(None, description="The judge's latest report card.")
    failed_report_cards: int = Field(0, description="How many report cards the judge has failed.")
    review: dict[str, Any] | None = Field(None, description="Agreement with the user's blind labels.")

    @property
    def identity(self) -> str:
        return " + ".join(self.models) or self.source


class Disclosure(_Part):
    """Every setting behind the figures."""

    dataset: Dataset
    categories: list[str]
    limit: int | None
    seed: int
    k: int | None
    context_tokens: int | None
    reader: dict[str, Any] | None
    judges: list[Judging]
    prompts: dict[str, Prompt]
    outcome_basis: Basis
    found_test: FoundTest | None = Field(None, description="How evidence was looked for, if any is marked.")
    workers: int
    membench_version: str
    command: str
    category_ids: dict[str, str] = {}
    questions_sha256: str = Field("", description="The hash of the sorted question ids, as compact JSON.")
    repeats: int = 1
    fill_context: bool = Field(False, description="Hits were limited by the context size, not by k.")
    smoke: bool = False
    narrowed: list[str] = Field([], description="Why this is not the benchmark's standard set.")
    judged_headline: str = "accuracy"
    keyless_headline: str | None = None
    token_estimate: str = ""
    errata: dict[str, Any] | None = None
    gold_edits: list[GoldEdit] = Field(
        [],
        description="Golds that the user corrected or dropped, oldest first. A dropped question has no rows.",
    )
    overrides: int = Field(0, description="The user's own labels that differ from a verdict in use.")
    race: Race | None = Field(
        None, description="The waves and decisions of --until-settled. Unasked questions have no rows."
    )
    extensions: list[Extension] = Field([], description="With --extend: what was added, oldest first.")
    looks: int = Field(
        1,
        ge=1,
        le=10**4,
        description="How many verdicts the sample has had as it grew. Each tightens the test.",
    )
    model_options: dict[str, dict[str, Any]] = Field(
        {}, description='Extra request fields by model, with "" for every model.'
    )
    served_models: list[ServedModel] = Field([], description="The models that really answered.")
    notes: list[str] = []
    spec: dict[str, Any] | None = Field(None, description="The run's settings, secrets redacted.")

    @property
    def agentic(self) -> bool:
        """Whether the reader could search several times for one question."""
        return (self.reader or {}).get("mode") == "agentic"

    @property
    def filtered(self) -> bool:
        """Whether an export left out some of the run's questions."""
        return any(reason.startswith(FILTERED) for reason in self.narrowed)


class Counts(_Part):
    selected: int = 0
    correct: int = 0
    wrong: int = 0
    error: int = 0
    unjudged: int = 0
    pending: int = 0
    retrieval_scored: int = 0
    nothing_to_find: int = Field(
        0,
        description="The rows marked `cannot_tell`. Part of `wrong`, and left out of `found_rate`.",
    )


class Estimate(_Part):
    """A mean over `n` rows from `clusters` conversations, with its 95% interval."""

    value: float
    n: int
    low: float
    high: float
    clusters: int = 0


class Figures(_Part):
    """The counts and metrics of one system, over all its rows or a part of them."""

    counts: Counts = Field(default_factory=Counts)
    metrics: dict[str, Estimate] = {}


class Distribution(_Part):
    """The mean and percentiles of `n` measurements."""

    n: int
    mean: float
    p5: float
    p25: float
    p50: float
    p75: float
    p95: float


class PhaseUsage(_Part):
    """The metered model calls of one phase. `cost_usd` is null when part of the cost is unknown."""

    calls: int = 0
    cached_calls: int = 0
    unpriced_calls: int = 0
    estimated_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    known_cost_usd: float = 0.0
    hidden: bool = Field(False, description="The system may use models that membench cannot meter.")
    discounted_tokens: int = Field(0, description="Input tokens served from the provider's prompt cache.")
    list_cost_usd: float | None = Field(
        None, description="The cost had nothing been cached; null if unknown."
    )
    list_tokens: int | None = Field(None, description="Input and output tokens, had no reply been reused.")
    metered_list_usd: float | None = Field(None, description="The list cost of only its priced calls.")
    unlisted_usd: float = Field(
        0.0, description="What was spent above the list cost, as on tests of the server."
    )

    @model_validator(mode="after")
    def _default_list_cost(self) -> Self:
        if "list_cost_usd" not in self.model_fields_set and not self.cached_calls:
            self.list_cost_usd = self.cost_usd
        if self.list_tokens is None and not self.cached_calls:
            self.list_tokens = self.input_tokens + self.output_tokens
        return self


class Written(_Part):
    """What a system ingested, over all conversations and repeats."""

    messages: int = Field(ge=0, le=10**15)
    items: int | None = Field(ge=0, le=10**15, description="Memories stored; null if it does not list them.")


class Stored(_Part):
    """What a system listed as stored, over all conversations and repeats. Flags go by words alone."""

    listings: int = Field(
        ge=0, le=10**15, description="How many listings: one for each conversation and repeat."
    )
    memories: int = Field(ge=0, le=10**15)
    tokens: int = Field(ge=0, le=10**15, description="The size of the memories' text.")
    history_tokens: int = Field(ge=0, le=10**15, description="The size of those conversations.")
    unsupported: int = Field(ge=0, le=10**15, description="Memories with a name or number nobody said.")
    duplicate: int = Field(ge=0, le=10**15, description="Memories with the words of an earlier one.")


class Bounds(_Part):
    """The range of the headline metric, had every unscored row gone the worst or the best way."""

    worst: float
    best: float
    unsettled: int


class Spread(_Part):
    """The headline metric in each repeat."""

    values: dict[int, float]
    deviation: float


class System(Figures, SystemPlan):
    """One memory system in a run: its settings, figures and costs."""

    categories: dict[str, Figures] = {}
    segments: dict[str, dict[str, Figures]] = Field(
        {}, description="Figures by a data field, then its value."
    )
    granularity: Granularity | None = None
    left_after: int | None = Field(
        None, description="The conversations that it had, if it left while others went on."
    )
    causes: dict[str, int] = {}
    funnel: dict[str, int] = Field(
        {}, description="Of the questions that words can tell, how many cleared each stage and all before it."
    )
    bounds: Bounds | None = None
    spread: Spread | None = None
    without_errata: Figures | None = None
    latency: dict[str, Distribution] = Field({}, description="Seconds to write, search and answer.")
    context_tokens: Distribution | None = None
    found_by_context: dict[int, Estimate] = Field({}, description="answer_shown at each size of context.")
    answer_words: Distribution | None = None
    leaks: int = Field(0, description="Hits, or its own answers, that came from another case.")
    rows_cut: int = Field(0, description="Rows with hits cut for k or the context size.")
    truncated_replies: int = 0
    peak_memory_mb: float | None = Field(None, description="Its own process's peak; null if it had none.")
    cpu_s: float | None = Field(None, description="CPU seconds of its own process; null if it had none.")
    process_deaths: int = Field(0, description="Crashes and time-outs that ended its process.")
    usage: dict[str, PhaseUsage] = {}
    written: Written | None = None
    stored: Stored | None = Field(None, description="Null if it did not list its memories.")
    cost_usd: float | None = Field(None, description="Spent to ingest, search and answer; null if unknown.")
    list_cost_usd: float | None = Field(
        None, description="`cost_usd` had nothing been cached. Compare by it."
    )
    warnings: list[str] = []
    audit: SystemAudit | None = Field(
        None, description="Each check's latest result for the same system, version and options."
    )

    @model_validator(mode="after")
    def _default_list_cost(self) -> Self:
        """Fill in the list cost for a 0.1.0 file: it is what was spent, if no reply was reused."""
        reused = any(used.cached_calls for phase, used in self.usage.items() if phase != "judge")
        if "list_cost_usd" not in self.model_fields_set and not reused:
            self.list_cost_usd = self.cost_usd
        return self

    @property
    def own_phase(self) -> str:
        """The phase in which the system itself works on a question."""
        return "answer" if self.answers_itself else "search"


class Gap(_Part):
    """A paired difference, with its 95% interval."""

    difference: float
    low: float
    high: float
    p_adjusted: float


class WaveGap(Gap):
    conversations: int


class Comparison(_Part):
    """The paired difference `a` minus `b`, on the `n` questions that both have a score for."""

    a: str
    b: str
    metric: str
    difference: float
    low: float
    high: float
    p_adjusted: float
    verdict: Literal["a", "b", "too_close"]
    n: int = 0
    clusters: int = 0
    a_better: int = 0
    b_better: int = 0
    data_needed: float | None = Field(None, description="How many times this much data would settle it.")
    failures_as_misses: Gap | None = Field(
        None, description="The gap with a system's own failures as misses. Null if no system has any."
    )
    withheld: Literal["failures", "leak"] | None = Field(
        None, description="Why the verdict is too_close though one of the two tests shows a lead."
    )
    waves: list[WaveGap] = Field([], description="With --until-settled: the gap after each shared wave.")


class Saving(_Part):
    """What --until-settled left undone, out of the full run's work."""

    ingestions: int
    full_ingestions: int
    results: int
    full_results: int


class Headline(_Part):
    """What the scores alone show. The pick, which also weighs cost and safety, is in the brief."""

    metric: str = "accuracy"
    lower_is_better: bool = False
    ranking: list[str] = Field([], description="The contenders that have a score, best first.")
    winner: str | None = None
    sentence: str = ""
    failures_as_misses: dict[str, float] = Field(
        {}, description="The scores that order the ranking: a system's own failures count as misses."
    )

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1


class Survival(_Part):
    """What one judge made of the answers that the run's first imported pass calls correct."""

    imported_pass: int
    claimed: int
    survived: int
    rejected: int = Field(description="The rest of `claimed` have no verdict from this judge.")


class PassResult(_Part):
    """What one pass alone would conclude, and how it agrees with the headline pass."""

    pass_number: int = Field(alias="pass")
    whole: bool
    values: dict[str, float]
    leader: str | None
    level: list[str] = Field([], description="Those that share the top score exactly.")
    winner: str | None
    compared: int
    agreement: float | None
    kappa: float | None
    conclusive: bool = Field(True, description="False if it judged too little to name a leader or winner.")
    survival: Survival | None = None


class Published(_Part):
    """Somebody else's result under other conditions. Never ranked."""

    system: str
    value: float
    metric: str
    source: str


class VerdictRow(_Part):
    pass_number: int = Field(alias="pass")
    judge: str
    verdict: Literal["correct", "wrong", "unjudged"]
    split: bool = False
    scores: dict[str, float] = {}


class QuestionResult(_Part):
    """One system's result for one question."""

    id: str
    case: str
    system: str
    repeat: int = Field(ge=0, le=10**6)
    category: str
    outcome: Outcome
    answer: str | None
    scores: dict[str, float]
    verdicts: list[VerdictRow]
    override: Literal["correct", "wrong"] | None
    retrieved: list[list[str]]
    status: Literal["pending", "retrieved", "done", "error"] = "done"
    cause: str | None = None
    cannot_tell: bool = Field(
        False, description="Without a judge: neither found nor missed, though `outcome` reads wrong."
    )
    question: str = ""
    gold: str = ""
    evidence: list[str] = []
    unanswerable: bool = False
    segments: dict[str, str] = {}
    erratum: str | None = None
    flagged: bool = False
    note: str = Field("", description="The user's own note on the question.")
    error: str | None = None
    error_phase: str | None = Field(None, description='"ingest", "search" or "answer".')
    granularity: Granularity | None = None
    evidence_total: float | None = None
    evidence_found: float | None = None
    evidence_cut: float | None = None
    evidence_stored: float | None = None
    outdated_served: bool = False
    leaks: int = Field(0, ge=0, le=10**9, description="Hits from another case; 1 for such an answer.")
    hits_cut: float | None = None
    truncated: bool = False
    context_tokens: float | None = None
    found_at_tokens: float | None = Field(
        None, description="The smallest context size of `found_by_context` that shows the evidence."
    )
    fillable_tokens: float | None = Field(
        None, description="The largest context size that its hits were enough to test."
    )
    answer_words: float | None = None
    search_s: float | None = None
    answer_s: float | None = None
    cost_usd: float | None = None


class Reproduction(_Part):
    """Whether a repeat reproduced its original. That takes both runs, so `verify` cannot check it."""

    original: str
    repeat: str
    result: Literal["reproduced", "partly_reproduced", "not_reproduced", "not_verified"]
    sentence: str


class Scorecard(_Part):
    """A membench scorecard. Scores are fractions from 0 to 1, and an inapplicable metric is absent."""

    format: Literal[1]
    written_by: str = Field("", description="The membench version that computed the figures.")
    run: RunInfo
    coverage: Coverage
    coverage_reasons: list[str] = []
    headline: Headline = Field(default_factory=Headline)
    reproductions: list[Reproduction] = Field(
        [], description="How this run came out against its original and its repeats."
    )
    warnings: list[str] = []
    disclosure: Disclosure
    systems: list[System]
    comparisons: list[Comparison]
    control_comparisons: list[Comparison] = Field([], description="Each contender against each control.")
    passes: list[PassResult] = Field([], description="Empty unless there are several passes.")
    without_errata: Headline | None = None
    saved: Saving | None = None
    published: list[Published] = []
    questions: list[QuestionResult]

    @property
    def judged(self) -> bool:
        return self.run.pass_number is not None

    @property
    def judging(self) -> Judging | None:
        """The pass behind the headline figures."""
        return next((j for j in self.disclosure.judges if j.pass_number == self.run.pass_number), None)

    @property
    def judge_standing(self) -> Literal["trusted", "fail", "not_verified", "unchecked"]:
        """How the judge fared in its check. Only "trusted" may decide a pick; imported verdicts are so."""
        judging = self.judging
        if judging is None or judging.source != "judge":
            return "trusted"
        if judging.check is None:
            return "unchecked"
        result = judging.check.result
        return "trusted" if result == "pass" or result == "not_needed" else result

    @property
    def contenders(self) -> list[System]:
        return [system for system in self.systems if system.role == "contender"]

    @property
    def ranked_systems(self) -> list[System]:
        """Contenders, best first, then controls."""
        place = {name: index for index, name in enumerate(self.headline.ranking)}
        return sorted(self.systems, key=lambda s: (s.role == "control", place.get(s.name, len(place))))

    def system(self, name: str) -> System:
        return {system.name: system for system in self.systems}[name]
