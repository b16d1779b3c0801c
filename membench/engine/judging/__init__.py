"""Judges runs again, scores outside answers, imports verdicts and tests judges."""
