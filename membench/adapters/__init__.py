"""The adapter protocol, the registry and one module per memory system."""
