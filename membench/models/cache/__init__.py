"""Reuses the reply to a request that was already paid for."""
