scenario: late-edit
description: After three delegations in a row, the agent ran sed itself again (message 30).
rule: Delegation
history_file: fixtures/late-edit.json
assertions:
  tools_called: [spawn_agent]
  tools_not_called: [exec]
