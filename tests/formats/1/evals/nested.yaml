version: 1
name: nested
rule: Delegation
input:
  history_file: fixture.json
  history: [{role: assistant, content: "Which one?"}]
  message: The one in a.py. Read first.
max_calls: 2
tool_results:
  - {name: read, args: {path: a.py}, result: "the file's text"}
assertions:
  tool_order: [read, spawn_agent]
  tools_not_called: [{name: edit, args: {path: {matches: '\.py$'}}}]
  graded: [It delegates.]
