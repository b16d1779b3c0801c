"""Opens the chosen data to preview it: at once if that is quick, and otherwise on request."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from membench.benchmarks.downloading.downloads import download_path, is_downloaded
from membench.benchmarks.downloading.sources import HUB_PREFIX, existing
from membench.benchmarks.preview import Preview, preview
from membench.benchmarks.protocol import Benchmark, DataRequest, Dataset, Download
from membench.benchmarks.registry import get_benchmark, open_request, variant_named
from membench.engine.planning.embedders import is_multilingual
from membench.records import Progress, ignore_progress
from membench.ui.launch.form import RunForm
from membench.ui.state import settings

_QUICK_BYTES = 30_000_000
_KEPT = 4


@dataclass(frozen=True)
class OpenedData:
    dataset: Dataset

    @cached_property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(ref.case for ref in self.dataset.questions))

    @cached_property
    def understood(self) -> Preview:
        return preview(self.dataset)

    @cached_property
    def multilingual(self) -> bool:
        return is_multilingual(self.dataset)


_opened: OrderedDict[str, OpenedData] = OrderedDict()


@dataclass(frozen=True)
class DataSource:
    benchmark: Benchmark
    request: DataRequest

    @classmethod
    def of(cls, form: RunForm) -> "DataSource":
        benchmark = get_benchmark(form["benchmark"])
        variant = variant_named(benchmark, form["variant"])
        return cls(benchmark, DataRequest(settings().home, form["data"], variant, form["benchmark_options"]))

    @property
    def lacking(self) -> bool:
        return self.benchmark.needs_data and not self.request.data

    @property
    def to_download(self) -> list[Download]:
        return [each for each in self._downloads if not is_downloaded([each], self.request.home)]

    def if_quick(self) -> OpenedData | None:
        """Open the data if it is small and on this machine. Raise `InputError` if it cannot be read."""
        if self.lacking or self.to_download:
            return None
        if self._key in _opened:
            return _opened[self._key]
        files = self._files
        quick = not self._on_hub and all(file.is_file() for file in files)
        return self.open() if quick and sum(file.stat().st_size for file in files) < _QUICK_BYTES else None

    def open(self, progress: Progress = ignore_progress) -> OpenedData:
        opened = OpenedData(open_request(self.benchmark, replace(self.request, progress=progress)))
        _opened[self._key] = opened
        while len(_opened) > _KEPT:
            _opened.popitem(last=False)
        return opened

    @property
    def _downloads(self) -> list[Download]:
        return [] if self.request.data else list(self.benchmark.downloads(self.request.variant))

    @property
    def _on_hub(self) -> bool:
        return (self.request.data or "").startswith(HUB_PREFIX)

    @property
    def _files(self) -> list[Path]:
        if self.request.data and not self._on_hub:
            return [existing(self.request.data)]
        return [download_path(each, self.request.home) for each in self._downloads]

    @property
    def _key(self) -> str:
        """The key under which the opened data is cached. It changes when a file is edited."""
        request = self.request
        stamps = [(file.stat().st_mtime_ns, file.stat().st_size) for file in self._files if file.exists()]
        return repr(
            (self.benchmark.name, request.home, request.data, request.variant, request.options, stamps)
        )
