"""Serves any adapter behind the Agent Memory Leaderboard's Add/Search contract (`membench serve`)."""
