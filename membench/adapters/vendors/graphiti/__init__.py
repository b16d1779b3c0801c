"""The adapter for Graphiti."""
