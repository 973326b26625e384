model: chat/stand-in
base_url: http://127.0.0.1:41445/v1
tools: tools.json
source: chat.json
params: {temperature: 0.5}
