"""Finds secrets in text."""

from failfirst.conversation.secrets.first_edition import find_secrets, is_named_secret
from failfirst.conversation.secrets.found import Found

__all__ = ["Found", "find_secrets", "is_named_secret"]
