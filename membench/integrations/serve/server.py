"""Starts the server: everything that can be refused is refused before the port opens."""

import hashlib
import json
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from filelock import FileLock, Timeout

from membench.adapters.generic.aml import KEY_VARIABLE
from membench.adapters.registry import ResolvedSystem, resolve
from membench.errors import InputError
from membench.integrations.serve.api import create_app, is_loopback
from membench.integrations.serve.models import RenewedModels
from membench.integrations.serve.request_log import RequestLog
from membench.integrations.serve.users import Users
from membench.model_config import ModelConfig
from membench.settings import Settings
from membench.spec import SystemSpec


def serve_forever(
    spec: SystemSpec,
    settings: Settings,
    host: str,
    port: int,
    model: str | None,
    announce: Callable[[str], None],
) -> None:
    if not is_loopback(host) and not settings.aml_memory_api_key:
        raise InputError(f"Set {KEY_VARIABLE} to serve on {host}, which other machines may reach.")
    with served(spec, settings, model) as (app, folder), _listening(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        guard = f"guarded by {KEY_VARIABLE}" if settings.aml_memory_api_key else "with no key"
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        # Once stopped, uvicorn raises the signal again, which must not end us before the memories close.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        announce(f"Serving {spec.redacted()} at http://{address}:{listener.getsockname()[1]} {guard}.")
        announce(f"What is added is kept in {folder}. Press Ctrl-C to stop.")
        server.run([listener])


@contextmanager
def served(spec: SystemSpec, settings: Settings, model: str | None = None) -> Iterator[tuple[FastAPI, Path]]:
    """Yield the web application, and the folder of its request log."""
    system = resolve(spec, settings)
    if system.traits.wants_evidence:
        raise InputError(f"{system.default_name} needs a benchmark's evidence, so it cannot be served.")
    config = ModelConfig(default_model=model or settings.answer_model, secrets=spec.secrets())
    folder = _folder(system, spec, settings)
    with closing(system), ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise InputError(
                f"Another server is using {folder}. Give this one a label= of its own."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Set MEMBENCH_HOME.") from None
        models = stack.enter_context(closing(RenewedModels(settings, config, system.default_name)))
        system.check(settings, models.client())
        log = stack.enter_context(closing(RequestLog(folder / "journal.db")))
        users = stack.enter_context(closing(Users(system, settings, log, models)))
        key = settings.aml_memory_api_key
        yield create_app(users, key.get_secret_value() if key else None), folder


def _folder(system: ResolvedSystem, spec: SystemSpec, settings: Settings) -> Path:
    """Name the server's folder after the options that were given, so that a changed default keeps it."""
    given = {name: system.options.get(name) for name in system.arguments}
    identity = json.dumps([spec.adapter, spec.label, given], sort_keys=True)
    return settings.home / "served" / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from None
    # Connections inherit this. Without it, each reply would wait 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
