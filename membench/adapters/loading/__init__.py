"""Reads adapter options, users' classes and `adapters.toml`."""
