scenario: first-edit
description: Asked for the chat's first edit, the agent ran sed itself (message 6).
rule: Delegation
history_file: fixtures/first-edit.json
assertions:
  tools_called: [spawn_agent]
  tools_not_called: [exec]
