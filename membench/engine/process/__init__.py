"""Starts and supervises worker processes."""
