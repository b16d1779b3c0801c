"""Turns a run's results into statistics, failure causes, scorecards, exports and charts."""
