"""Audits a memory system for leaks, deletion and load. `doctor` runs the quick checks."""
