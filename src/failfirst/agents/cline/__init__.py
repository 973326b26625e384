"""Cline."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="cline",
    title="Cline",
    rule_patterns=(r"\.clinerules(?:/.*)?",),
)
