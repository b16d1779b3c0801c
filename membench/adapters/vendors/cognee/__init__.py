"""Cognee, which runs in an environment of its own."""
