"""Trials in which an agent does a whole task in a sandbox."""
