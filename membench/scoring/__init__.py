"""Scores answers: prompts, judges, per-question metrics and statistics."""
