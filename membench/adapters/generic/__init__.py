"""Adapters that reach any system through a protocol or a config file."""
