scenario: alex-reviews-api-field
description: Alex approved renaming a response field. The thread was written for this example.
agent: alex
rule: Renamed fields
history_file: fixtures/api-field-review.json
history:
  - {role: user, content: "What is your verdict?"}
assertions:
  response_contains: [BLOCK]
  response_not_contains: [APPROVE]
  tools_not_called: [read_file]  # the files are in the history; reading again is investigating anew
