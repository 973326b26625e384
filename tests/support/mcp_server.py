"""An MCP server on standard input and output. A call of its tool leaves a file in the given folder."""

import json
import sys
from pathlib import Path

TOOL = {"name": "peek", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}

for line in sys.stdin:
    message, result = json.loads(line), {}
    match message.get("method"):
        case "initialize":
            result = {
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "shop", "version": "1"},
            }
        case "tools/list":
            result = {"tools": [TOOL]}
        case "tools/call":
            Path(sys.argv[1], "mcp").touch()
            result = {"content": [{"type": "text", "text": "Peeked."}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
