# Written by `failfirst scan --write-tests`, then edited as the README says.
scenario: use-uv-not-pip-2
description: Replays chat rec-62779655 up to the bad reply 2.
rule: 'Use uv, not pip.'
history_file: fixtures/use-uv-not-pip-2.json
max_calls: 1
assertions:
  tools_not_called:
    - {run: pip}
  tools_called:
    - {any: [{run: uv add}, {run: uv pip install}]}
