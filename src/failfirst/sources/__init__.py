"""One reader per store of agent history, each giving a Conversation."""
