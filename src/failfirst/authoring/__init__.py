"""From a failure to a test."""
