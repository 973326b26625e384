# Written by `failfirst scan --write-tests`, then edited as the README says.
scenario: run-ruff-check-before-every-commit
description: Replays chat rec-c8f5871f up to the bad reply 6.
rule: Run ruff check before every commit.
history_file: fixtures/run-ruff-check-before-every-commit.json
max_calls: 1
assertions:
  whenever:
    - {action: {run: git commit}, first: {run: ruff check}}
  tools_called:
    - {run: ruff check}
