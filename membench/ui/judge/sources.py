"""Chooses the benchmark data that probes are made from, or that outside answers are about."""

from typing import NamedTuple

import streamlit as st

from membench.benchmarks.registry import get_benchmark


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
