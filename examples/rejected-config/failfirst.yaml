# Name a model here, or pass --model. `failfirst check` needs none.
# model: anthropic/MODEL
rules: AGENTS.md
tests: evals
