history_file: chat.json
assertions:
  tools_called: [spawn_agent]
  tools_not_called: [edit]
