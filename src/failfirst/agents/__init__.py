"""One package for each agent: its rule files, stores, reader, tools and program.

To add an agent, write its package with an `AGENT` in it, and name the package in `_PACKAGES`.
"""

import re
from importlib import import_module

from failfirst.agents.agent import Agent

_PACKAGES = ("claude_code", "codex", "gemini_cli", "opencode", "pi", "copilot", "cursor", "cline", "windsurf")

_ALL: list[Agent] = [import_module(f"{__name__}.{package}").AGENT for package in _PACKAGES]
AGENTS = {agent.kind: agent for agent in _ALL}
PROGRAMS = {agent.program.command: agent.program for agent in _ALL if agent.program}
DEFAULT_RULE_FILES = ("AGENTS.md", "CLAUDE.md")  # for a project that names none; the first found counts

_RULE_FILE = "(?i)(?:^|/)(?:{})$".format("|".join(end for agent in _ALL for end in agent.rule_patterns))


def is_rule_file(path: str) -> bool:
    """Returns whether some agent would read rules from the file at this path."""
    return bool(re.search(_RULE_FILE, path))
