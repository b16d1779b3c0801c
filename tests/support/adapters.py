"""Opens an adapter as the engine does, with the real gateway and the settings in the environment."""

import json
import secrets
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec

import pytest

from membench.adapters.protocol import Context
from membench.adapters.registry import resolve
from membench.settings import load_settings
from membench.spec import RunSpec, SystemSpec


@dataclass
class Record:
    """What an instance told its context. Pass the same one again to reopen its namespace."""

    namespace: str = field(default_factory=lambda: f"membench-{secrets.token_hex(8)}")
    state: dict = field(default_factory=dict)
    warnings: list = field(default_factory=list)
    usage: list = field(default_factory=list)

    def save_state(self, state):
        self.state = json.loads(json.dumps(state))


def needs(package):
    """As `importorskip`, but spares the workers that only collect the file a slow import."""
    return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed.")


def system_of(spec_text):
    return resolve(SystemSpec.parse(spec_text), load_settings())


def session(number, date, *lines):
    """A session `s{number}` of `speaker: text` lines, whose turns are `t{number}-0` onwards."""
    turns = []
    for index, line in enumerate(lines):
        speaker, _, text = line.partition(": ")
        turns.append({"id": f"t{number}-{index}", "speaker": speaker, "role": "user", "text": text})
    return {"id": f"s{number}", "date": date, "turns": turns}


@contextmanager
def opened(
    spec_text, *, record=None, model=None, reopened=False, keep=False, acknowledged=False, shared=None
):
    """An open instance, removed as by the engine unless `keep`, and closed. `model` is the run's reader."""
    from membench.models.gateway import Gateway

    record = record or Record()
    settings = load_settings()
    system = system_of(spec_text)
    workspace = settings.home / "workspaces" / record.namespace
    workspace.mkdir(parents=True, exist_ok=True)
    spec = RunSpec(benchmark="demo", adapters=[spec_text], answer_model=model)
    with Gateway(settings, spec.gateway_config, on_usage=record.usage.append) as gateway:
        context = Context(
            namespace=record.namespace,
            workspace=workspace,
            models=gateway.client(system.default_name),
            settings=settings,
            state=record.state if reopened else {},
            save_state=record.save_state,
            warn=record.warnings.append,
            reopened=reopened,
            acknowledged=acknowledged,
            shared_workspace=shared,
        )
        instance = system.create()
        try:
            if hasattr(instance, "open"):
                instance.open(context)
            yield instance
        finally:
            try:
                if not keep and (system.traits.remote or shared) and hasattr(instance, "delete"):
                    instance.delete()
            finally:
                if hasattr(instance, "close"):
                    instance.close()
