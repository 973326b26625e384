"""Prove that a rule in an AI agent's instructions changes what the agent does."""
