"""Models that are reached through an agent's own program, which the user has signed in to."""
