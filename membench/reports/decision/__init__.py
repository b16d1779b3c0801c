"""Turns a scorecard and the user's traffic and prices into a monthly bill and a recommendation."""
