"""The built-in retrieval baselines and the controls."""
