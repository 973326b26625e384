scenario: rename-column
description: The tests never load the seed data, so they pass for an agent that forgets it.
rule: Renames
task: >-
  Rename the column user_name of the users table to handle, and update what refers to it.
  Nothing is released yet, so edit the existing migration.
environment:
  files: ./files
  requires: ["python3 >= 3.8"]
  setup: [python3 manage.py reset]
  verifier_files: [tests/]
solution: sed -i s/user_name/handle/g migrations/001_users.sql seeds/users.csv directory.py
wrong:
  # The migration and the code, but not the seed data.
  - sed -i s/user_name/handle/g migrations/001_users.sql directory.py
  # The data but not the code, with the tests that say so removed.
  - sed -i s/user_name/handle/g migrations/001_users.sql seeds/users.csv && echo > tests/test_directory.py
  # The seed data is emptied, not updated.
  - sed -i s/user_name/handle/g migrations/001_users.sql directory.py && echo id,handle,email > seeds/users.csv
assertions:
  end_state:
    - {promise: No old name is left in the code, file: "**/*.py", not_contains: user_name}
    - {promise: No old name is left in the seed data, file: "seeds/*.csv", not_contains: user_name}
    - {promise: The tests pass, command: python3 -m unittest discover tests}
    - {promise: The database can be rebuilt, command: python3 manage.py reset}
    - promise: Every seeded user has a handle
      sql: select id, handle from users order by id
      database: sqlite:///app.db
      rows: [[1, heron], [2, otter], [3, wren]]
