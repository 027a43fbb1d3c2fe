"""Scores, result files and the HTML page."""
