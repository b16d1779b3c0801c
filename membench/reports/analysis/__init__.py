"""Computes figures, rankings, failure causes and warnings from rows."""
