"""The adapter for ReMe."""
