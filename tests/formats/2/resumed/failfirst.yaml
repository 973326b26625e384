model: chat/stand-in
base_url: http://127.0.0.1:9/v1
