"""Reads what reports need beyond the rows: scorecard files, audits, memories and blind labels."""
