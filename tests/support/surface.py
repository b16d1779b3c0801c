"""What a program may rely on: the commands with their flags and defaults, and the Python API."""

import inspect

import typer

import membench
from membench.cli.main import app


def surface():
    """Each name, with its default as text."""
    offered = {}
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                offered[f"membench {name} {flag}"] = (
                    "required" if parameter.required else str(parameter.default)
                )
    for name in membench.__all__:
        value = getattr(membench, name)
        offered[f"membench.{name}"] = ""
        if inspect.isfunction(value) or name in ("Hit", "Query", "RunSpec"):
            for argument in inspect.signature(value).parameters.values():
                default = "" if argument.default is argument.empty else str(argument.default)
                offered[f"membench.{name}({argument.name})"] = default
    return offered
