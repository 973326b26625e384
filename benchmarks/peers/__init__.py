"""The other tools, each doing the same job in its own usual way."""
