"""Checks of a memory system. `doctor` runs the quick ones."""
