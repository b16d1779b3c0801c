"""Derives outcomes and scores from what a run recorded, for the reports and for the stopping rule."""
