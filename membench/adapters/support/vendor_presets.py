"""Applies `preset=vendor`, and says how far a run matches that vendor's own benchmark."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from membench.adapters.protocol import AdapterInfo, VendorPreset
from membench.spec import RunSpec

Init = TypeVar("Init", bound=Callable[..., None])


def chosen_preset(info: AdapterInfo, options: Mapping[str, Any]) -> VendorPreset | None:
    return info.vendor_preset if options.get("preset") == "vendor" else None


def applies_preset(init: Init) -> Init:
    """Decorates a constructor: `preset=vendor` fills in the options that were not given.

    It records them as `preset_options`, which the registry discloses.
    """

    @functools.wraps(init)
    def construct(self: Any, **given: Any) -> None:
        if not (preset := chosen_preset(self.info, given)):
            init(self, **given)
            return
        self.preset_options = {name: given.get(name, value) for name, value in preset.options.items()}
        init(self, **given | self.preset_options)
        label = "vendor preset" if self.preset_options == preset.options else "vendor preset, changed"
        most_hits = preset.hits or self.traits.most_hits
        self.traits = replace(self.traits, labels=(*self.traits.labels, label), most_hits=most_hits)

    return cast(Init, construct)


def preset_note(name: str, preset: VendorPreset, applied: Mapping[str, Any], spec: RunSpec) -> str:
    matched: list[str] = []
    unmatched: list[str] = []
    for option, value in preset.options.items():
        (matched if applied[option] == value else unmatched).append(f"{option}={str(value).lower()}")
    if preset.hits and (spec.depth == preset.hits or (spec.fills_context and spec.depth < preset.hits)):
        matched.append(f"up to {preset.hits} hits")
    elif preset.hits:
        unmatched.append(f"{preset.hits} hits (k is {spec.depth})")
    unmatched += [
        *preset.unmatched,
        f"its reader, prompts, judge and context size (here {spec.context_size:,} tokens)",
    ]
    return (
        f"{name} uses the preset from {preset.source}. Matched: {', '.join(matched) or 'nothing'}. "
        f"Not matched: {'; '.join(unmatched)}."
    )
