"""Pure data: failfirst.yaml, test files and the rules file."""
