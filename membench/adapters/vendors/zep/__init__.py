"""The adapter for Zep Cloud."""
