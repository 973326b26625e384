"""Claude Code."""

from failfirst.models.request import Endpoint
from failfirst.trials.environment.runners.process import DUMMY_KEY
from failfirst.trials.environment.runners.program import Program, Start


class Claude(Program):
    PACKAGE = "@anthropic-ai/claude-code"
    RULE_FILE = "CLAUDE.md"

    @staticmethod
    def start(endpoint: Endpoint, url: str) -> Start:
        variables = {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        # The gateway has one model, and a request that was shaped for another might be refused.
        variables |= {
            f"ANTHROPIC_DEFAULT_{size}_MODEL": endpoint.name for size in ("HAIKU", "SONNET", "OPUS")
        }
        return Start(["--print", f"--model={endpoint.name}", "--dangerously-skip-permissions"], variables)
