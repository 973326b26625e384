"""Decides which trials to draw, and what they show: proving, expanding, coverage and comparing."""
