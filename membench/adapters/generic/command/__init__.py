"""The adapter for command-line memory tools."""
