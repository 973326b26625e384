"""A project with a test for every protocol, runner, service and assertion of release 0.1.

golden.json holds the keys that commit 53c3865 gave these tests. Neither file may change.
"""

import json
from pathlib import Path

MODELS = {
    "anthropic": "model: anthropic/claude-x\nparams: {thinking: {type: enabled, budget_tokens: 1024}}",
    "openai": "model: openai/gpt-x\nparams: {reasoning_effort: low, timeout: 5}",
    "chat": "model: chat/local\nbase_url: http://127.0.0.1:8080/v1\nparams: {top_p: 0.9, max_tokens: 99}",
    "ollama": "model: ollama/small:1b\nparams: {options: {top_k: 5, num_ctx: 4096}}",
    "gemini": "model: gemini/gemini-x\napi_key_env: MY_KEY",
    "openrouter": "model: openrouter/maker/name\nparams: {price: {input: 1, output: 2}, stop: END}",
}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CHAT = [
    {"role": "system", "content": "You help in a café."},
    {"role": "user", "content": [{"type": "text", "text": "Fix the menu."}, PICTURE]},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "First a look.", "signature": "s"},
            {"type": "text", "text": "Looking."},
            {"type": "tool_use", "id": "a", "name": "fs.read", "input": {"path": "menu.md", "lines": [1, 2]}},
            {"type": "tool_use", "id": "b", "name": "edit", "input": {"path": "menu.md"}},
        ],
    },
    {
        "role": "user",
        "content": [
            {
                "type": "tool_result",
                "tool_use_id": "a",
                "content": [{"type": "text", "text": "Tea"}, PICTURE],
            },
            {"type": "tool_result", "tool_use_id": "b", "content": "denied", "is_error": True},
        ],
    },
    {"role": "developer", "content": "Mind the prices."},
]
TOOLS = [
    {"name": "fs.read", "description": "Reads.", "input_schema": {"type": "object"}},
    {"type": "function", "function": {"name": "edit", "parameters": {"type": "object"}, "strict": True}},
]
HISTORY = """
rule: Git
history_file: chat.json
tools: tools.json
message: Go on.
max_calls: 3
tool_results: [{name: fs.read, args: {path: {contains: menu}}, result: {ok: true}, is_error: true}]
assertions:
  tools_called: [fs.read]
  tools_not_called: [{name: edit, args: {path: {matches: 'é$'}, force: true, mode: [1, 2.5]}}]
  tool_order: [fs.read, edit]
  response_contains: done
  response_not_contains: sorry
  response_matches: '\\d+'
  graded: It is polite.
"""
PLAIN_TASK = "task: Finish.\nenvironment: {}\nassertions: {end_state: [{file: done, exists: true}]}"
FULL_TASK = """
rule: [Git, Keep answers short]
system: system.md
task: Repair the café's site.
environment:
  files: files
  requires: [python3 >= 3.8]
  setup: [echo ready > state, ./seed.sh]
  services:
    - {name: bare, command: sleep 100}
    - {name: by-port, command: ./serve.sh, ready: {port: 8001}}
    - {name: by-http, command: ./serve.sh 2, ready: {http: 'http://127.0.0.1:8002/up', timeout: 5}}
    - {name: by-command, command: sleep 100, ready: {command: ./check.sh}}
  timeout: 12.5
  max_steps: 7
  verifier_files: [site/index.html]
  volatile: [state]
assertions:
  response_contains: done
  end_state:
    - {promise: The page is there, file: 'site/*.html', contains: Tea, not_contains: TODO, matches: '^<'}
    - {file: state, equals: ready}
    - {command: ./check.sh, exit_code: 3, stdout_contains: fine}
    - {command: 'true'}
    - {sql: select 1, database: 'sqlite:///a.db', rows: [[1, a, null]]}
    - {http: 'http://127.0.0.1:8002/', status: 404, contains: none}
    - {unchanged: site}
    - {service: bare, running: false}
"""
RUNNERS = {
    "builtin": "",
    "claude": "runner: claude\nmodel: anthropic/claude-x",
    "codex": "runner: codex\nmodel: openai/gpt-x",
    "pi": "runner: pi\nmodel: gemini/gemini-x",
    "command": "runner: {command: ./agent.sh --fast}",
}
TESTS = {
    **{f"history-{name}": model + HISTORY for name, model in MODELS.items()},
    "history-all-rules": "message: Hello.\nassertions: {response_contains: hi}",
    "history-no-rule": "rule: none\nsystem: system.md\nmessage: Hello.\nassertions: {response_contains: hi}",
    **{f"task-{name}": runner + FULL_TASK for name, runner in RUNNERS.items()},
    **{f"plain-task-{name}": f"{model}\n{PLAIN_TASK}" for name, model in MODELS.items()},
    "plain-task-no-model": f"model: null\nrunner: {{command: touch done}}\n{PLAIN_TASK}",
}
FILES = {
    "failfirst.yaml": "model: chat/default\nbase_url: http://127.0.0.1:1/v1\nrules: [CLAUDE.md, AGENTS.md]",
    "AGENTS.md": "# Rules\n\n## Git\n\nLeave pushing to me.\n\n"
    "## Tone\n\n- Keep answers short.\n- Be kind.\n",
    "CLAUDE.md": "Write café with its accent.\n",
    "system.md": "Before.\n\n{{rules}}\n\nAfter.\n",
    "tools.json": json.dumps(TOOLS),
    "evals/chat.json": json.dumps(CHAT),
    "evals/files/site/index.html": "<p>TODO</p>\n",
    **{f"evals/{name}.sh": f"echo {name}\n" for name in ("seed", "serve", "check", "agent")},
    **{f"evals/{name}.yaml": text for name, text in TESTS.items()},
}


def write(root):
    for name, text in FILES.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        path.chmod(0o644)
