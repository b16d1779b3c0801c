"""Finds a run's unfinished tasks and shares threads among them."""
