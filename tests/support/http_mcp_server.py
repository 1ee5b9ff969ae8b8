"""An MCP server with one tool, on port 8000: over streamable HTTP at /streamable-http, and the older way at /sse."""

import json
import queue
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-03-26",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "tools", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "lookup", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "from the sidecar"}]},
}
streams = []


class Handler(BaseHTTPRequestHandler):
    def begin(self, status):
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Mcp-Session-Id", "session")
        self.end_headers()

    def do_GET(self):
        if self.path != "/sse":
            return self.begin(405)
        streams.append(events := queue.Queue())
        self.begin(200)
        self.wfile.write(f"event: endpoint\ndata: /messages/{len(streams) - 1}\n\n".encode())
        while True:
            self.wfile.write(events.get())

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in message:
            return self.begin(202)
        answer = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS.get(message["method"], {})}
        event = f"event: message\r\ndata: {json.dumps(answer)}\r\n\r\n".encode()
        if self.path.startswith("/messages/"):
            streams[int(self.path.rpartition("/")[2])].put(event)
            return self.begin(202)
        if message["method"] != "initialize" and self.headers["Mcp-Session-Id"] != "session":
            return self.begin(400)
        self.begin(200)
        self.wfile.write(event)


ThreadingHTTPServer(("", 8000), Handler).serve_forever()
