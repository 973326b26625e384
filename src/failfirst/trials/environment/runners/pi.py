"""pi."""

import json

from failfirst.models.request import Endpoint
from failfirst.trials.environment.runners.process import DUMMY_KEY
from failfirst.trials.environment.runners.program import Program, Start

_APIS = {"anthropic": ("anthropic-messages", ""), "openai": ("openai-responses", "/v1")}
_KNOWN = ("anthropic/claude-", "openai/gpt-")
# pi tells these by the server's address, which it cannot see. Gemini refuses a field that it does not know.
_COMPATIBLE = {"supportsStore": False, "maxTokensField": "max_tokens"}


class Pi(Program):
    PACKAGE = "@earendil-works/pi-coding-agent"
    RULE_FILE = "AGENTS.md"

    @staticmethod
    def start(endpoint: Endpoint, url: str) -> Start:
        api, path = _APIS.get(endpoint.provider, ("openai-completions", "/v1"))
        provider: dict[str, object] = {"baseUrl": url + path, "apiKey": DUMMY_KEY}
        # Under the vendor's name pi knows the model's window and reasoning, as it does in everyday use.
        name = endpoint.provider if str(endpoint).startswith(_KNOWN) else "failfirst"
        if name == "failfirst":
            model = {"id": endpoint.name} | ({} if endpoint.provider in _APIS else {"compat": _COMPATIBLE})
            provider |= {"api": api, "models": [model]}
        return Start(
            ["--print", "--provider", name, "--model", endpoint.name],
            {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
            {".pi/agent/models.json": json.dumps({"providers": {name: provider}})},
        )
