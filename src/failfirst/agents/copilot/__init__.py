"""GitHub Copilot."""

from failfirst.agents.agent import Agent

AGENT = Agent(
    kind="copilot",
    title="GitHub Copilot",
    rule_files=(".github/copilot-instructions.md",),
    more_patterns=(r"\.github/instructions/.*\.instructions\.md",),
    rule_patterns=(r"\.github/copilot-instructions\.md",),
)
