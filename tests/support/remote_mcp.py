"""A remote MCP server that wants a token, and quotes it back. It is built on the protocol's own SDK."""

import socket
import threading

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import PlainTextResponse, RedirectResponse

TOKEN = "docs-made-up/0123456789+a"
FAILURES = {
    "/down": (b"tools/call", PlainTextResponse("down", 503)),
    "/restarted": (b"tools/call", PlainTextResponse("No valid session ID", 400)),
    "/page": (b"tools/call", PlainTextResponse("<p>Back soon</p>", media_type="text/html")),
    "/cut": (b"tools/call", PlainTextResponse(": nothing\n\n", media_type="text/event-stream")),
    "/older": (b"server/discover", PlainTextResponse("Missing session ID", 400)),
}


class RemoteMcp:
    """At /mcp and /sse. /old leads to the first and /away to another port. Those of FAILURES fail at one method."""

    def __init__(self):
        server = self.tools = MCPServer("docs", log_level="CRITICAL")

        @server.tool()
        def lookup(word: str, ctx: Context) -> str:
            return f"{word} is in the docs. You sent {ctx.request_context.request.headers['authorization']}"

        self._streamable, self._sse = server.streamable_http_app(), server.sse_app()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(self._app, interface="asgi3", log_level="critical"))
        threading.Thread(target=self._server.run, args=[[listener]], daemon=True).start()

    def close(self):
        self._server.should_exit = self._server.force_exit = True

    async def _app(self, scope, receive, send):
        path, headers = scope.get("path", "/mcp"), dict(scope.get("headers", {}))
        app = self._streamable if path in ("/mcp", *FAILURES) else self._sse
        if scope["type"] == "http":
            if (given := headers.get(b"authorization", b"").decode()) != f"Bearer {TOKEN}":
                app = PlainTextResponse(f"{given} is not known".replace("/", "\\/").replace("+", "\\u002B"), 401)
            elif path in ("/old", "/away"):
                app = RedirectResponse("/mcp" if path == "/old" else "http://127.0.0.1:1/mcp", 307)
            elif path in FAILURES:
                app, receive = await self._failing(receive, *FAILURES[path])
                scope = scope | {"path": "/mcp"}
        await app(scope, receive, send)

    async def _failing(self, receive, method, failure):
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        fails = any(method in each.get("body", b"") for each in unread)

        async def receive_again():
            return unread.pop(0) if unread else await receive()

        return failure if fails else self._streamable, receive_again
