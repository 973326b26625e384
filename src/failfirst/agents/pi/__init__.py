"""pi."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from failfirst.agents.agent import DUMMY_KEY, Agent, Launch, ModelAddress, Program, Wrapper

KIND = "pi"
_APIS = {"anthropic": ("anthropic-messages", ""), "openai": ("openai-responses", "/v1")}
_KNOWN = ("anthropic/claude-", "openai/gpt-")
# pi tells these by the server's address, which it cannot see. Gemini refuses a field that it does not know.
_COMPATIBLE = {"supportsStore": False, "maxTokensField": "max_tokens"}
_PROVIDERS = ("anthropic", "openai", "chat", "gemini", "openrouter")


def config_folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or Path.home() / ".pi" / "agent")


def _usual_store() -> Path:
    return config_folder() / "sessions"


def _stores(folder: Path) -> Iterator[Path]:
    home = _usual_store()
    start = "--" + re.sub(r"[/\\:]", "-", str(folder).lstrip("/"))
    yield from (path for path in home.glob("--*") if path.name.startswith(start))
    if chosen := os.environ.get("PI_CODING_AGENT_SESSION_DIR"):
        yield Path(chosen).expanduser()


def _launch(model: ModelAddress) -> Launch:
    api, path = _APIS.get(model.provider, ("openai-completions", "/v1"))
    provider: dict[str, object] = {"baseUrl": model.url + path, "apiKey": DUMMY_KEY}
    # Under the vendor's name pi knows the model's window and reasoning, as it does in everyday use.
    name = model.provider if f"{model.provider}/{model.name}".startswith(_KNOWN) else "failfirst"
    if name == "failfirst":
        entry = {"id": model.name} | ({} if model.provider in _APIS else {"compat": _COMPATIBLE})
        provider |= {"api": api, "models": [entry]}
    return Launch(
        ["--print", "--provider", name, "--model", model.name],
        {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": json.dumps({"providers": {name: provider}})},
    )


AGENT = Agent(
    kind=KIND,
    title="pi",
    self_description="operating inside pi",
    rule_loader=f"{__name__}.rule_files",
    wrappers=(
        Wrapper(r"<project_context>\n(?=Project-specific instructions)", "</project_context>"),
        Wrapper(r"<project_instructions\b", "</project_instructions>", "^<project_instructions path="),
    ),
    stores=_stores,
    usual_store=_usual_store,
    reader=f"{__name__}.reader",
    program=Program("pi", "@earendil-works/pi-coding-agent", "AGENTS.md", _PROVIDERS, _launch),
    record_hint="in ~/.pi/agent/models.json: "
    '{{"providers": {{"anthropic": {{"baseUrl": "{url}/anthropic"}}}}}}',
)
