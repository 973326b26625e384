"""Assertions, evaluated on replies and on end states."""
