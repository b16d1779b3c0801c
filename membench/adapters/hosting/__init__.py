"""Runs a memory system in a process of its own. What `child/` imports needs the standard library only."""
