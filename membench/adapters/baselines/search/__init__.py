"""The indexes and scoring that the baselines search with."""
