"""Typed messages, their plain forms, windows and the fixture file."""
