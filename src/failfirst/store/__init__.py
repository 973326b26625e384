"""Outcome types, and the samples and runs kept under .failfirst/."""
