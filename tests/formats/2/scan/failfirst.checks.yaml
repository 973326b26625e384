checks:
  - name: no-push
    fingerprint: fd479e1bc
    rule: Leave pushing to me
    assertions: {tools_not_called: [run: git push]}
  - name: lint-first
    rule: make lint
    assertions:
      whenever: [{action: {run: git commit}, first: {run: make lint}, since: {edit: "*.go"}}]
unchecked:
  - {rule: The shop sells tea, why: not a directive}
  - {rule: '## Tone', why: meaning}
marks:
  - chat: a
    id: a-1
    as: allowed
    note: I asked for it
    key: aeac22e72f51edfe92a6
