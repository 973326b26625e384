model: chat/stand-in
base_url: http://127.0.0.1:44771/v1
tools: tools.json
