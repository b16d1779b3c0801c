"""Commands about memory systems."""

from membench.cli.common import Commands

COMMANDS: Commands = {}
