"""Policies that ask for trials: proving, expand_run, coverage, compare_run."""
