model: openai/stand-in
base_url: http://127.0.0.1:41445/v1
rule: Delegation
history_file: fixture.json
assertions:
  tools_called: [spawn_agent]
  tools_not_called: [edit]
