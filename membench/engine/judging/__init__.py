"""Further judging passes, outside answers and verdicts, and tests of a judge."""
