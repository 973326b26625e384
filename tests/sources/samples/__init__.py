"""Small made-up transcripts that hold each reader's forms, with the messages that they stand for."""

from tests.sources.samples import (
    atif,
    claude_code,
    codex,
    cursor,
    gemini_cli,
    opencode,
    otel,
    pi,
    trajectories,
)

SAMPLES = {
    f"{module.__name__.rpartition('.')[2]}-{name}": sample
    for module in (claude_code, codex, gemini_cli, opencode, pi, cursor, atif, trajectories, otel)
    for name, sample in module.SAMPLES.items()
}
