"""Commands about benchmark data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from membench.cli.common import console, new_table, plain, progress_bars, say
from membench.cli.options import (
    BenchmarkOptions,
    Data,
    Variant,
    read_pairs,
)
from membench.errors import InputError


def benchmarks() -> None:
    """List the benchmarks, with their licences, variants and options."""
    from membench.benchmarks.downloading.downloads import is_downloaded
    from membench.benchmarks.registry import benchmark_names, get_benchmark
    from membench.settings import load_settings

    home = load_settings().home
    rows = []
    for benchmark in map(get_benchmark, benchmark_names()):
        ready = is_downloaded(benchmark.downloads(None), home)
        rows.append(
            {
                "Name": benchmark.name,
                "Size": benchmark.size,
                "Licence": benchmark.licence,
                "Variants": ", ".join(benchmark.variants),
                "Options": ", ".join(f"{option.name}={option.default}" for option in benchmark.options),
                "Data": "needs --data" if benchmark.needs_data else "ready" if ready else "not fetched",
            }
        )
    _print_rows(rows)


def fetch(
    name: Annotated[str, typer.Argument(help="The benchmark to download.")],
    variant: Variant = None,
    errata: Annotated[
        bool, typer.Option("--errata", help="Also download its list of faulty gold answers.")
    ] = False,
) -> None:
    """Download a benchmark's data and check it against its pinned hash."""
    from membench.benchmarks.downloading import downloads
    from membench.benchmarks.registry import get_benchmark, variant_named
    from membench.settings import load_settings

    benchmark = get_benchmark(name)
    wanted = list(benchmark.downloads(variant_named(benchmark, variant)))
    if errata:
        if benchmark.errata is None:
            raise InputError(f"The benchmark {benchmark.name} has no published errata.")
        wanted.append(benchmark.errata)
    if not wanted:
        say(f"The benchmark {benchmark.name} has nothing to download.")
        return
    say(f"{benchmark.title}. Licence: {benchmark.licence}. Cite: {benchmark.citation}")
    home = load_settings().home
    with progress_bars() as progress:
        paths = [downloads.fetch(download, home, progress) for download in wanted]
    for path in paths:
        typer.echo(path)


def preview(
    benchmark: Annotated[str, typer.Option(help="The benchmark whose format the data has.")] = "custom",
    data: Data = None,
    variant: Variant = None,
    option: BenchmarkOptions = None,
) -> None:
    """Show what membench understands of a data set, without running anything."""
    from membench.benchmarks.preview import preview as understand
    from membench.benchmarks.protocol import DataRequest
    from membench.benchmarks.registry import get_benchmark, open_request
    from membench.settings import load_settings

    options = read_pairs("--option", "KEY=VALUE", option)
    with progress_bars() as progress:
        request = DataRequest(load_settings().home, data, variant, options, progress)
        understood = understand(open_request(get_benchmark(benchmark), request), progress)
    categories = ", ".join(f"{name} ({count:,})" for name, count in understood.categories.items())
    for label, text in [*understood.facts.items(), ("Categories", categories)]:
        typer.echo(plain(f"{label}: {text}"))
    for note in understood.notes:
        typer.echo(plain(f"Note: {note}"))
    _print_rows(understood.messages, "First messages")
    _print_rows(understood.questions, "First questions")


def template(
    file_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="The data's format: json, jsonl or csv. [default: the suffix of --output, or json]",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(help="The file to create. [default: standard output]")
    ] = None,
    adapter: Annotated[
        bool, typer.Option("--adapter", help="Write a working adapter class instead of data.")
    ] = False,
) -> None:
    """Write an example data set, or an adapter class, for you to fill in."""
    from importlib.resources import files

    from membench.benchmarks import custom

    if not adapter:
        content = custom.template((file_format or (output and output.suffix[1:]) or "json").lower())
        advice = "Put your own data in it, then check it with `membench preview --data`."
    elif file_format or (output and output.suffix != ".py"):
        raise InputError("--adapter writes Python: leave out --format, and end --output with .py.")
    else:
        content = (files("membench.adapters") / "template.py").read_bytes()
        advice = f"Check it with `membench doctor --adapter {output}:MyMemory`, then put your system in it."
    if output is None:
        typer.echo(content, nl=False)
        return
    try:
        with output.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{output} exists already, and was left as it is. Choose another name.") from None
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None
    say(f"Wrote {output}. {advice}")


def _print_rows(rows: Sequence[Mapping[str, str]], title: str | None = None) -> None:
    table = new_table(*rows[0])
    table.title, table.title_justify = title, "left"
    for row in rows:
        table.add_row(*map(plain, row.values()))
    console().print(table)
