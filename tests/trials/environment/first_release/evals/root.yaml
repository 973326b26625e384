rule: none
task: Do it.
runner: {command: touch done}
environment: {files: ..}
assertions: {end_state: [{file: done, exists: true}]}
