"""Compares, verifies and repeats scorecards."""
