"""GitHub Copilot."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="copilot",
    title="GitHub Copilot",
    rule_files=(".github/copilot-instructions.md",),
    rule_patterns=(r"\.github/copilot-instructions\.md",),
)
