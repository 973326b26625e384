"""Cline."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="cline",
    title="Cline",
    rule_files=(".clinerules", ".clinerules/*.md", ".clinerules/*.txt"),
    rule_patterns=(r"\.clinerules(?:/.*)?",),
)
