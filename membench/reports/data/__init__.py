"""Reads a run's rows from the store or from a scorecard file."""
