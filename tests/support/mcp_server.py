"""A stdio MCP server. Each of its tools looks up a word. Its options make it slow or broken."""

import argparse
import json
import os
import sys
import time

parser = argparse.ArgumentParser()
parser.add_argument("seconds", nargs="?", type=float, default=0, help="how long it takes to start")
parser.add_argument("--tools", nargs="*", default=["lookup"])
parser.add_argument("--offers", nargs="*", default=["tools"], help="its capabilities")
parser.add_argument("--dies-on", help="a method")
parser.add_argument("--hangs-on", help="a method")
parser.add_argument("--refuses", help="a method")
options = parser.parse_args()
SCHEMA = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {name: {} for name in options.offers}, "serverInfo": {"name": "words", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list" and "tools" in options.offers:
        return {"tools": [{"name": name, "description": "Look up.", "inputSchema": SCHEMA} for name in options.tools]}
    if method == "resources/list" and "resources" in options.offers:
        return {"resources": [{"uri": "words://all", "name": "all"}]}
    if method == "tools/call":
        word = params["arguments"]["word"]
        text = f"{word} means {os.environ.get('MEANING')}"
        return {"content": [{"type": "text", "text": text}], "isError": word == "nonsense"}
    return None


time.sleep(options.seconds)
for line in sys.stdin:
    request = json.loads(line)
    method = request.get("method")
    if method in (options.dies_on, options.hangs_on, options.refuses):
        print(f"the dictionary is lost, at {method}", file=sys.stderr, flush=True)
    if method == options.dies_on:
        sys.exit(1)
    if method == options.hangs_on or "id" not in request:
        continue
    reply = {"result": result_of(method, request.get("params") or {})}
    if reply["result"] is None or method == options.refuses:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
