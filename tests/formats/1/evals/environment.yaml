rule: Delegation
task: Finish.
environment:
  setup: [echo kept > kept.txt]
assertions:
  end_state:
    - {promise: It is done, file: done, exists: true}
    - {promise: The rest is left alone, unchanged: kept.txt}
