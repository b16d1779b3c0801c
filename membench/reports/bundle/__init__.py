"""Writes a whole run to one file, and imports such a file as a run that is only data."""
