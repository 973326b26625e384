"""Tests with a history and an environment: the chat goes on with real tools."""
