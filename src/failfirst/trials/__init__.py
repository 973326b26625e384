"""Makes trials: one run of one test in one arm."""
