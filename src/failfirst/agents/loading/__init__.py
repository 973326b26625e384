"""Which rule files an agent loads in a chat, and where they stand in its request."""
