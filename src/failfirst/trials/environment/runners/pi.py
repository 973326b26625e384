"""pi."""

import json

from failfirst.models.request import Endpoint
from failfirst.trials.environment.runners.process import DUMMY_KEY
from failfirst.trials.environment.runners.program import Program, Start

_APIS = {"anthropic": ("anthropic-messages", ""), "openai": ("openai-responses", "/v1")}
# pi tells these by the server's address, which it cannot see. Gemini refuses a field that it does not know.
_COMPATIBLE = {"supportsStore": False, "maxTokensField": "max_tokens"}


class Pi(Program):
    PACKAGE = "@earendil-works/pi-coding-agent"
    RULE_FILE = "AGENTS.md"

    @staticmethod
    def start(endpoint: Endpoint, url: str) -> Start:
        api, path = _APIS.get(endpoint.provider, ("openai-completions", "/v1"))
        model = {"id": endpoint.name} | ({} if endpoint.provider in _APIS else {"compat": _COMPATIBLE})
        provider = {"baseUrl": url + path, "api": api, "apiKey": DUMMY_KEY, "models": [model]}
        return Start(
            ["--print", "--provider", "failfirst", "--model", endpoint.name],
            {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
            {".pi/agent/models.json": json.dumps({"providers": {"failfirst": provider}})},
        )
