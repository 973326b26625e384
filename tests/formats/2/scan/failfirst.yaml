rules: CLAUDE.md
