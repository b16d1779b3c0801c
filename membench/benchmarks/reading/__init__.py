"""Reads input files: encodings, tables, JSON streams, dates and typed fields."""
