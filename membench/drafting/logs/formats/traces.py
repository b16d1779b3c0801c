"""Reads the trace exports of Langfuse and LangSmith."""

from collections.abc import Iterator
from typing import Any, Literal

from membench.benchmarks.reading.chat import TEXT, Fields
from membench.drafting.logs.excerpts import (
    Excerpt,
    LogFormat,
    LogState,
    decoded,
    inside,
    objects,
)
from membench.drafting.logs.layout import THREAD
from membench.drafting.logs.messages import exchange

OTHER_STEPS = "steps of a trace that are not model calls"
Step = Literal["request", "call"] | None


def step_excerpt(step: Step, request: Any, reply: Any, state: LogState, **place: str) -> Excerpt:
    """Make the excerpt of one step of a trace. `place` gives its person, thread, date and trace."""
    if step is None:
        state.left_out[OTHER_STEPS] += 1
    messages = exchange(request, reply, state) if step else []
    return Excerpt(messages, place["person"], place["thread"], place["date"], step or "call", place["trace"])


def _is_langfuse(fields: Fields) -> bool:
    if fields.word("trace_id"):
        return bool(fields.word("type") and fields.word("start_time"))
    marks = fields.get("bookmarked", "html_path", "project_id", "observations", "tags", "release", "public")
    has_marks = marks is not None or fields.word("session_id")
    is_table = (
        fields.get(*TEXT, "messages", "conversations", "prompt", "user_message", "response") is not None
    )
    return bool(fields.word("id") and fields.word("timestamp") and has_marks) and not is_table


def _read_langfuse(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    own = Fields(record)
    fields = Fields(record, decoded(own.get("metadata")))
    step: Step = "request"
    if own.word("type").upper() == "GENERATION":
        step = "call"
    elif own.word("parent_observation_id") and own.word("is_root_observation").lower() != "true":
        step = None
    yield step_excerpt(
        step,
        own.get("input"),
        own.get("output"),
        state,
        person=state.person(fields),
        thread=fields.word("session_id", *THREAD),
        date=own.word("start_time", "timestamp"),
        trace=own.word("trace_id", "id"),
    )
    for observation in objects(own.get("observations")):
        yield from _read_langfuse({"trace_id": own.word("id")} | observation, outer, state)


def _read_langsmith(record: dict[str, Any], outer: dict[str, Any], state: LogState) -> Iterator[Excerpt]:
    own = Fields(record)
    # A run's own `session_id` is its project, so only the metadata can name a thread.
    metadata = inside(decoded(own.get("extra")), "metadata"), decoded(own.get("metadata", "custom_metadata"))
    has_parent = own.word("parent_run_id") or decoded(own.get("parent_run_ids"))
    step: Step = None if has_parent or own.word("is_root").lower() == "false" else "request"
    if (kind := own.word("run_type").lower()) == "llm":
        step = "call"
    elif kind not in ("chain", "agent"):
        step = None
    trace = own.word("trace_id", "parent_run_id", "id")
    yield step_excerpt(
        step,
        own.get("inputs"),
        own.get("outputs"),
        state,
        person=state.person(Fields(*metadata, {"metadata": metadata[0]}, record, decoded(own.get("inputs")))),
        thread=Fields(*metadata).word(*THREAD) or own.word("thread_id"),
        date=own.word("start_time"),
        trace=trace,
    )
    for child in objects(own.get("child_runs")):
        yield from _read_langsmith({"parent_run_id": trace} | child | {"trace_id": trace}, outer, state)


LANGFUSE = LogFormat("Langfuse traces", _is_langfuse, _read_langfuse)
LANGSMITH = LogFormat("LangSmith runs", lambda fields: bool(fields.word("run_type")), _read_langsmith)
