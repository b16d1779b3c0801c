"""Draws the fields that choose a judge, and the benchmark data to use it on."""

from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from membench.benchmarks.registry import get_benchmark
from membench.jobs.supervisor import Launch
from membench.spec import JudgeSpec
from membench.ui import plain
from membench.ui.field_names import in_page_words
from membench.ui.jobs import estimate_on_request
from membench.ui.models import is_command, pick_models, require_endpoint_models
from membench.ui.navigation import link
from membench.ui.state import settings


def judge_form(key: str, like: JudgeSpec | None = None) -> JudgeSpec | None:
    """Draw the judge's fields, filled in from `like`. Return the judge, or None until a model is chosen."""
    if not settings().endpoint("judge").configured:
        plain.notice("A judge needs a model endpoint, and none is set up.", "warning")
        link("Setup", "Add a key or an endpoint")
    models = pick_models(
        "Judge models",
        f"{key}:models",
        "judge",
        default=[each for each in like.models if not is_command(each)] if like else [],
        help="If you choose several models, they vote and the majority wins.",
    )
    unusual = bool(like and (like.prompt or like.double_check or like.style == "lenient"))
    with st.expander("Style, double check and prompt", expanded=unusual):
        style = st.radio(
            "Style",
            ("strict", "lenient"),
            int(like is not None and like.style == "lenient"),
            format_func=str.capitalize,
            key=f"{key}:style",
            horizontal=True,
            help="Lenient marks as generously as vendors do, so it accepts vague answers.",
        )
        double_check = st.checkbox(
            "Double check",
            bool(like and like.double_check),
            key=f"{key}:double",
            help="Ask again with the two answers swapped. Both verdicts must agree, at twice the cost.",
        )
        prompt = st.text_area(
            "Judge prompt",
            like.prompt or "" if like else "",
            key=f"{key}:prompt",
            placeholder="Empty for the benchmark's own",
            help="Write {question}, {gold} and {prediction} where the question, the right answer and the "
            "system's answer go, and ask for YES or NO at the end.",
        )
    require_endpoint_models(*models)
    if not models:
        return None
    chosen = {"models": models, "style": style, "double_check": double_check}
    return JudgeSpec.model_validate(chosen | {"prompt": prompt if prompt.strip() else None})


def offer_estimate(name: str, inputs: object, dry_run: Callable[[], Launch]) -> None:
    """Offer to estimate a job's cost, and keep the estimate in view until `inputs` changes."""
    if estimate := estimate_on_request(name, repr(inputs), dry_run):
        plain.notice(f"{estimate.work} {estimate.summary}")
        for warning in estimate.warnings:
            plain.notice(in_page_words(warning), "warning")


def describe_judge(judge: JudgeSpec) -> str:
    manner = ["own prompt" if judge.prompt else judge.style] + ["double check"] * judge.double_check
    return f"{' + '.join(judge.models)} ({', '.join(manner)})"


class DataChoice(NamedTuple):
    benchmark: str
    variant: str | None
    data: str | None


def choose_data(key: str, names: list[str]) -> DataChoice:
    name = st.selectbox("Benchmark", names, format_func=lambda n: get_benchmark(n).title, key=f"{key}:name")
    benchmark = get_benchmark(name)
    variant = st.selectbox("Variant", benchmark.variants, key=f"{key}:{name}") if benchmark.variants else None
    data = ""
    if not benchmark.smoke:
        hint = "A path on this machine" + ", or empty for the benchmark's own" * (not benchmark.needs_data)
        data = st.text_input("Data", placeholder=hint, key=f"{key}:{name}:data")
    return DataChoice(name, variant, data.strip() or None)
