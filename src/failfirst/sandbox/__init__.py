"""Throw-away places for an agent to work in."""
