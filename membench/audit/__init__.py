"""Checks whether a memory system works and can be compared fairly. `doctor` runs the quick checks."""
