"""Commands that export, compare and check scorecards."""

from membench.cli.common import Commands

COMMANDS: Commands = {}
