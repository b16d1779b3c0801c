"""Statistics, failure causes, scorecards, exports and figures."""
