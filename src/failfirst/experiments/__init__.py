"""Policies that ask for trials: proving, expanding, coverage, comparing."""
