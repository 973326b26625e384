"""Windsurf."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="windsurf",
    title="Windsurf",
    rule_patterns=(r"\.windsurfrules(?:/.*)?",),
)
