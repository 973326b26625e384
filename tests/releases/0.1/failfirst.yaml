model: chat/stand-in
base_url: http://127.0.0.1:36605/v1
tools: tools.json
system: system.md
params: {temperature: 0.3}
