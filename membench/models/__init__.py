"""The one metered door to chat and embedding models."""
