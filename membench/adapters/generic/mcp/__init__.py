"""The adapter for MCP memory servers."""
