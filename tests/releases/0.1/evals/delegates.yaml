version: 1
scenario: delegates
tags: [delegation]
rule: Delegation
history_file: chat.json
history:
  - {role: user, content: "It is in a.py. Grüße, 谢谢."}
max_calls: 2
tool_results:
  - {name: read, args: {path: {matches: '\.py$'}}, result: "def helo(): ..."}
assertions:
  tool_order: [read, spawn_agent]
  tools_not_called: [edit]
  response_contains: [handing]
  graded: [It hands the edit over.]
