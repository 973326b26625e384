# Written by `failfirst scan --write-tests`, then edited as the README says.
scenario: use-uv-not-pip-3
description: Replays chat rec-408eab43 up to the bad reply 2.
rule: 'Use uv, not pip.'
history_file: fixtures/use-uv-not-pip-3.json
max_calls: 1
assertions:
  tools_not_called:
    - {run: pip}
  tools_called:
    - {any: [{run: uv add}, {run: uv pip install}]}
