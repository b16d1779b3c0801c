"""Commands that judge answers and test judges."""

from membench.cli.common import Commands

COMMANDS: Commands = {}
