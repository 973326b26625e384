"""Codex."""

import json

from failfirst.models.request import Endpoint
from failfirst.trials.environment.runners.process import DUMMY_KEY
from failfirst.trials.environment.runners.program import Program, Start

# All that would wait for a network is off.
_CONFIG = """\
model = {model}
model_provider = "failfirst"
web_search = "disabled"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
unbounded_connection_retries = false

[model_providers.failfirst]
name = "failfirst"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


class Codex(Program):
    PACKAGE = "@openai/codex"
    RULE_FILE = "AGENTS.md"

    @staticmethod
    def start(endpoint: Endpoint, url: str) -> Start:
        config = _CONFIG.format(model=json.dumps(endpoint.name, ensure_ascii=False), url=url)
        return Start(
            ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "-"],  # it is in one already
            {"OPENAI_API_KEY": DUMMY_KEY},
            {".codex/config.toml": config},
        )
