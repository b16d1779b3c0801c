"""`membench serve`: any adapter behind the Agent Memory Leaderboard's Add/Search contract."""
