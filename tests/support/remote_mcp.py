"""A remote MCP server that wants a token, and quotes it back. It is built on the protocol's own SDK."""

import socket
import threading

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import PlainTextResponse, RedirectResponse

TOKEN = "docs-made-up/0123456789+a"
AT_A_CALL = {
    "/down": PlainTextResponse("down", 503),
    "/restarted": PlainTextResponse("No valid session ID", 400),
    "/page": PlainTextResponse("<p>Back soon</p>", media_type="text/html"),
    "/cut": PlainTextResponse(": nothing\n\n", media_type="text/event-stream"),
}


class RemoteMcp:
    """At /mcp and /sse. /old leads to the first and /away to another port. Those of AT_A_CALL fail there."""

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
        app = self._streamable if path in ("/mcp", *AT_A_CALL) else self._sse
        if scope["type"] == "http":
            if (given := headers.get(b"authorization", b"").decode()) != f"Bearer {TOKEN}":
                app = PlainTextResponse(f"{given} is not known".replace("/", "\\/").replace("+", "\\u002B"), 401)
            elif path in ("/old", "/away"):
                app = RedirectResponse("/mcp" if path == "/old" else "http://127.0.0.1:1/mcp", 307)
            elif path in AT_A_CALL:
                app, receive = await self._failing_at_a_call(receive, AT_A_CALL[path])
                scope = scope | {"path": "/mcp"}
        await app(scope, receive, send)

    async def _failing_at_a_call(self, receive, failure):
        unread = [await receive()]
        while unread[-1].get("more_body"):
            unread.append(await receive())
        is_call = any(b"tools/call" in each.get("body", b"") for each in unread)

        async def receive_again():
            return unread.pop(0) if unread else await receive()

        return failure if is_call else self._streamable, receive_again
