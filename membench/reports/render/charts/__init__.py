"""Draws a scorecard as Plotly figures, transparent and neutral so that each serves light and dark."""
