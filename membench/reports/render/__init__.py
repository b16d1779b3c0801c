"""Writes a scorecard as tables, Markdown, HTML, charts and export files."""
