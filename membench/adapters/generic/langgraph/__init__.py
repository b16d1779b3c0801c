"""The adapter for LangGraph stores."""
