"""The adapter for HTTP servers."""
