"""A stdio MCP server with one tool, `lookup`. Its argument is the seconds that it takes to start."""

import json
import os
import sys
import time

time.sleep(float(sys.argv[1]) if len(sys.argv) > 1 else 0)
TOOL = {
    "name": "lookup",
    "description": "Look up a word.",
    "inputSchema": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
}
for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params") or {}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "words", "version": "1"}}
        reply = {"result": {"protocolVersion": params["protocolVersion"], **about}}
    elif method == "tools/list":
        reply = {"result": {"tools": [TOOL]}}
    elif method == "tools/call":
        text = f"{params['arguments']['word']} means {os.environ['MEANING']}"
        reply = {"result": {"content": [{"type": "text", "text": text}]}}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
