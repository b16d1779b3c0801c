"""The Leaderboard page: ranks across runs, and keeps scorecards from elsewhere."""
