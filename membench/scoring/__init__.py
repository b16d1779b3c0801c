"""Prompts, judges and per-question metrics."""
