rule: Changes
history_file: ../claude-code.json
environment:
  files: ./files
  patch: chat.patch
  git: true
  branch: rounding
assertions:
  end_state: [{file: CHANGES, contains: rounding}]
