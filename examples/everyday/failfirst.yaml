model: ollama/smollm3
base_url: http://127.0.0.1:11435
params: {temperature: 0.3, max_tokens: 150, num_ctx: 2048, timeout: 1800}  # calls queue at a server on a CPU
judge:
  params: {temperature: 0.3, max_tokens: 400, num_ctx: 2048, timeout: 1800}
rules: AGENTS.md
system: system.md
source: chats.jsonl
