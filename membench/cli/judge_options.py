"""Declares the judge options that several commands share, and builds a `JudgeSpec` from them."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from membench.errors import InputError

if TYPE_CHECKING:
    from membench.settings import Settings
    from membench.spec import JudgeSpec


class Style(StrEnum):
    strict = "strict"
    lenient = "lenient"


JudgeModels = Annotated[
    list[str] | None, typer.Option(metavar="MODEL", help="The judge. Repeat it for a majority vote.")
]
JudgeStyle = Annotated[Style, typer.Option(help="Lenient marks as generously as vendors do.")]
DoubleCheck = Annotated[
    bool, typer.Option("--double-check", help="Ask again with gold and prediction swapped; both must agree.")
]
JudgePrompt = Annotated[Path | None, typer.Option(metavar="FILE", help="Your own judge prompt.")]
Data = Annotated[str | None, typer.Option(metavar="PATH", help="The benchmark's data, if not its download.")]
Variant = Annotated[str | None, typer.Option(help="The benchmark's variant.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed draws the same sample.")]


def or_default(models: list[str] | None, settings: "Settings") -> list[str] | None:
    return models or ([settings.judge_model] if settings.judge_model else None)


def judge_spec(
    models: list[str] | None, style: Style, double_check: bool, prompt: Path | None
) -> "JudgeSpec":
    from membench.cli.run_options import read_text
    from membench.spec import JudgeSpec

    if not models or not all(model.strip() for model in models):
        raise InputError("Name the judge with --judge-model.")
    text = read_text(prompt) if prompt else None
    return JudgeSpec.model_validate(
        {"models": models, "style": style.value, "double_check": double_check, "prompt": text}
    )
