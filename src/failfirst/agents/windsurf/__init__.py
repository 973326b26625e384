"""Windsurf."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="windsurf",
    title="Windsurf",
    rule_files=(".windsurfrules", ".windsurf/rules/*.md"),
    more_patterns=(r"\.windsurf/rules/.*",),
    rule_patterns=(r"\.windsurfrules(?:/.*)?",),
)
