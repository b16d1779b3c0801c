"""Calls chat and embedding models, with metering, retries and caching."""
