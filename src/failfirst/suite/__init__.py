"""Reads failfirst.yaml and the test files."""
