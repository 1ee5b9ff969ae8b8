"""Serves the viewer on loopback, to whoever has its address. It only reads."""

import secrets
import socketserver
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.viewer.documents import DOCUMENTS
from fairtrial.viewer.html import served_page
from fairtrial.viewer.library import Library
from fairtrial.viewer.query import Query

_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, root: Path, port: int) -> None:
        super().__init__((_HOSTS[0], port), _Handler)
        # In the path, since a cookie would also go to every other server on this machine.
        self.token = secrets.token_urlsafe(24)
        self.address = f"http://{_HOSTS[0]}:{self.server_address[1]}/{self.token}/"
        self._library, self._reading = Library(root), threading.Lock()

    def document(self, name: str, query: Query) -> tuple[HTTPStatus, bytes]:
        try:
            # One at a time, so that two requests for a large run read it once.
            with self._reading:
                self._library.look_again()
                return HTTPStatus.OK, msgspec.json.encode(DOCUMENTS[name](self._library, query))
        except (UsageError, OSError) as error:
            status, message = HTTPStatus.NOT_FOUND, str(error)
        except Exception as error:
            status, message = HTTPStatus.INTERNAL_SERVER_ERROR, f"The run is damaged, or fairtrial has a bug: {error!r}"
        return status, msgspec.json.encode({"error": message.encode(errors="replace").decode()})


class _Handler(BaseHTTPRequestHandler):
    """It has no method but GET, so every other is refused."""

    server: Server
    timeout = 60

    def handle(self) -> None:
        # A browser drops the requests of a page that it has left.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        token, slash, name = path.removeprefix("/").partition("/")
        if not self._is_from_our_page():
            self._send(HTTPStatus.FORBIDDEN, "text/plain", b"The viewer answers only its own pages, on loopback.\n")
        elif not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            self._send(HTTPStatus.FORBIDDEN, "text/plain", b"Open the whole address that `fairtrial view` printed.\n")
        elif not name:
            self._send(HTTPStatus.OK, "text/html", served_page().encode())
        elif name in DOCUMENTS:
            status, body = self.server.document(name, Query(parse_qsl(query, keep_blank_values=True)))
            self._send(status, "application/json", body)
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", b"There is no such page.\n")

    def _is_from_our_page(self) -> bool:
        """Any port will do, since one that is forwarded has another number."""
        host = self.headers.get("Host", "")
        return host.partition(":")[0] in _HOSTS and self.headers.get("Origin") in (None, f"http://{host}")

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Each line would hold the token."""
