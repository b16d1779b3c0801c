"""Asks a model to settle what words cannot: why a question failed, and whether a memory is true."""
