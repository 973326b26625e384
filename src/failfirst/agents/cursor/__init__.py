"""Cursor."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="cursor",
    title="Cursor",
    rule_files=(".cursorrules",),
    rule_patterns=(r"\.cursorrules(?:/.*)?", r"\.cursor/rules/.*"),
)
