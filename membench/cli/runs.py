"""Commands that start, list and control runs."""

from membench.cli.common import Commands

COMMANDS: Commands = {}
