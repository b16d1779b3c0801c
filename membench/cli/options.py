"""Declares the arguments and options that several commands share, and reads them."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from membench.errors import InputError

if TYPE_CHECKING:
    from membench.model_config import Spending
    from membench.spec import JudgeSpec


class Style(StrEnum):
    strict = "strict"
    lenient = "lenient"


RunId = Annotated[str, Argument(metavar="RUN", help="A run's id, or `latest` for the newest run.")]
Source = Annotated[
    str,
    Argument(
        metavar="RUN_OR_FILE", help="A run's id, `latest`, an imported scorecard's id or a scorecard file."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
SaveScorecard = Annotated[
    Path | None, Option(metavar="FILE", help="Also write the scorecard to this JSON file.")
]

Data = Annotated[
    str | None,
    Option(
        metavar="PATH",
        help="The data: a file, a folder or hf:owner/name. [default: the benchmark's download]",
    ),
]
Variant = Annotated[
    str | None, Option(metavar="NAME", help="The benchmark's size or edition. [default: its first variant]")
]
BenchmarkOptions = Annotated[
    list[str] | None,
    Option("--option", metavar="KEY=VALUE", help="An option that `membench benchmarks` lists. Repeatable."),
]
Errata = Annotated[
    str | None,
    Option(
        metavar="FILE",
        help="A file that lists faulty gold answers, or `pinned` for the benchmark's own list.",
    ),
]
Seed = Annotated[int, Option(min=0, metavar="N", help="The seed from which the sample is drawn.")]
SystemModel = Annotated[
    str | None, Option(metavar="MODEL", help="The model for a memory system that needs one and names none.")
]
AdaptersWithSecrets = Annotated[
    list[str] | None,
    Option(
        "--adapter",
        metavar="SPEC",
        help="An adapter of the run again, with the secrets that were not stored.",
    ),
]

JudgeModels = Annotated[
    list[str] | None,
    Option(
        "--judge-model", metavar="MODEL", help="The model that judges answers. Repeat it for a majority vote."
    ),
]
JudgeStyle = Annotated[
    Style, Option(help="How to mark answers. `lenient` marks as generously as vendors' own tests do.")
]
DoubleCheck = Annotated[
    bool,
    Option(
        "--double-check", help="Judge again with the gold and the answer swapped. Both verdicts must agree."
    ),
]
JudgePrompt = Annotated[
    Path | None, Option(metavar="FILE", help="A file with your own prompt for the judge.")
]

Budget = Annotated[
    str | None,
    Option(
        metavar="USD",
        help="The most dollars to spend on models, or `none` for no cap. [default: 10 for a new job]",
    ),
]
Prices = Annotated[
    list[str] | None,
    Option(
        "--price",
        metavar="MODEL=IN,OUT",
        help="A model's price in dollars for a million input and output tokens. Repeatable.",
    ),
]
ModelOptions = Annotated[
    list[str] | None,
    Option(
        "--model-option",
        metavar="[MODEL:]KEY=VALUE",
        help="A field to set in the requests to one model or to all, such as temperature=1. Repeatable.",
    ),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show the estimated cost, and spend nothing.")]


def read_pairs(flag: str, form: str, texts: Iterable[str] | None) -> dict[str, str]:
    """Read the NAME=VALUE texts that were given for `flag`. An error shows `form` as the way to write one."""
    pairs = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals or not name.strip():
            raise InputError(f"Cannot read {flag} {text!r}. Write it as {flag} {form}.")
        pairs[name.strip()] = value.strip()
    return pairs


def read_text(path: Path) -> str:
    from membench.benchmarks.reading.decoding import open_text
    from membench.files import MAX_CONFIG_BYTES, check_size

    check_size(path, MAX_CONFIG_BYTES, "a config or a prompt")
    with open_text(path) as file:
        return file.read()


def read_judge(
    models: list[str] | None, style: Style, double_check: bool, prompt: Path | None
) -> "JudgeSpec":
    """Build the judge that the flags describe. With no --judge-model, it is MEMBENCH_JUDGE_MODEL."""
    from membench.settings import load_settings
    from membench.spec import JudgeSpec

    models = models or [load_settings().judge_model or ""]
    if not all(model.strip() for model in models):
        raise InputError("Name the judge with --judge-model.")
    text = read_text(prompt) if prompt else None
    return JudgeSpec(models=tuple(models), style=style.value, double_check=double_check, prompt=text)


def read_spending(
    budget: str | None, prices: list[str] | None, model_options: list[str] | None
) -> "Spending":
    from membench.model_config import Spending, parse_model_options

    return Spending(
        budget=budget,
        prices=dict(map(_read_price, prices or ())),
        model_options=parse_model_options(model_options or ()),
    )


def _read_price(text: str) -> tuple[str, list[str]]:
    model, _, dollars = text.rpartition("=")  # A model that is a command may have "=" in its name.
    if not model.strip() or dollars.count(",") != 1:
        raise InputError(
            f"Cannot read the price {text!r}: write MODEL=INPUT,OUTPUT, in dollars a million tokens."
        )
    return model.strip(), dollars.split(",")
