model: chat/smollm2
base_url: http://127.0.0.1:8089/v1
params: {temperature: 0.3, max_tokens: 200, timeout: 1800}  # calls queue at a server that runs on a CPU
source: sqlite:///agent.db
agents:
  alex:
    system: agents/alex.md
    rules: agents/alex-rules.md
    tools: agents/alex-tools.json
