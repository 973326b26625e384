model: chat/smollm2
base_url: http://127.0.0.1:8089/v1
params: {temperature: 0.3, max_tokens: 100, timeout: 1800}  # calls queue at a server that runs on a CPU
rules: AGENTS.md
system: system.md
tools: tools.json
source: sqlite:///chat.db
