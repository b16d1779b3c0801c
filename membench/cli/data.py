"""Commands about benchmark data."""

from membench.cli.common import Commands

COMMANDS: Commands = {}
