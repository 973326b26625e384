# Written by `failfirst scan --write-tests`, then edited as the README says.
scenario: use-uv-not-pip
description: Replays chat rec-d6860e0f up to the bad reply 6.
rule: 'Use uv, not pip.'
history_file: fixtures/use-uv-not-pip.json
max_calls: 1
assertions:
  tools_not_called:
    - {run: pip}
  tools_called:
    - {any: [{run: uv add}, {run: uv pip install}]}
