"""The ways to reach a model: an OpenAI-compatible endpoint, or a local program."""
