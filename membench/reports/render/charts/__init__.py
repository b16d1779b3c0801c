"""Plotly figures of a scorecard. They are transparent and neutral, so one figure serves light and dark."""
