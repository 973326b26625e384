checks:
  - name: no-pip
    rule: Use uv, not pip
    assertions: {tools_not_called: [{run: pip}]}
  - name: lint-first
    rule: ruff check
    assertions:
      whenever: [{action: {run: git commit}, first: {run: ruff check}}]
