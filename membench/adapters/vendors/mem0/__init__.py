"""Adapters for open-source Mem0 and Mem0 Platform."""
