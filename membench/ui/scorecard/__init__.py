"""The Scorecard page, whose views also show a leaderboard or an imported scorecard."""
