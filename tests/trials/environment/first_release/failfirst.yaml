rules: agent/RULES.md
