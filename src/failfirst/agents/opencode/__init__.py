"""OpenCode."""

import os
from collections.abc import Iterator
from pathlib import Path

from failfirst.agents.agent import Agent, Wrapper

KIND = "opencode"


def _usual_store() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"


def _stores(folder: Path) -> Iterator[Path]:
    home = _usual_store()
    chosen = os.environ.get("OPENCODE_DB")
    return iter([home / chosen]) if chosen else home.glob("opencode*.db")


AGENT = Agent(
    kind=KIND,
    title="OpenCode",
    self_description="You are OpenCode|You are opencode",
    rule_loader=f"{__name__}.rule_files",
    wrappers=(Wrapper(r"<system-reminder>\s*Instructions from: ", "</system-reminder>"),),
    stores=_stores,
    usual_store=_usual_store,
    database=f"{__name__}.database",
    database_names=("opencode*.db",),
    reader=f"{__name__}.reader",
    record_hint="ANTHROPIC_BASE_URL={url}/anthropic/v1 opencode",
    session_headers=("x-parent-session-id", "x-session-id"),
    thread_headers=("x-session-id",),
)
