"""A company's proxy on loopback. It wants a login, and serves made-up names that nothing else knows."""

import base64
import socket
import threading
from contextlib import suppress
from urllib.parse import quote, urlsplit

from support.model import Handler, Server

PASSWORD = "made@up-word"
CREDENTIALS = base64.b64encode(f"worker:{PASSWORD}".encode()).decode()
SPELLINGS = (PASSWORD, quote(PASSWORD), CREDENTIALS)


class CompanyProxy(Server):
    """`requests` has the method and target of each that had the login."""

    def __init__(self):
        super().__init__(_ProxyHandler)
        self.address = f"http://worker:{quote(PASSWORD)}@127.0.0.1:{self.port}"
        self.ports = {}
        """For each name, the port on loopback that serves it."""


class _ProxyHandler(Handler):
    rbufsize = 0

    def do_CONNECT(self):
        if server := self._server_for(self.path.rpartition(":")[0]):
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            self._join(server)

    def do_GET(self):
        url = urlsplit(self.path)
        if server := self._server_for(url.hostname):
            headers = [f"{name}: {value}" for name, value in self.headers.items() if "proxy" not in name.lower()]
            path = url.path + (f"?{url.query}" if url.query else "")
            server.sendall("\r\n".join([f"{self.command} {path} HTTP/1.0", *headers, "", ""]).encode())
            self._join(server)

    do_POST = do_GET

    def _server_for(self, name):
        if self.headers["Proxy-Authorization"] != f"Basic {CREDENTIALS}":
            self.wfile.write(b'HTTP/1.0 407 Login\r\nProxy-Authenticate: Basic realm="a"\r\nContent-Length: 0\r\n\r\n')
            return None
        self.server.requests.append(f"{self.command} {self.path}")
        if name not in self.server.ports:
            self.answer(503, f"No such host. Your request:\n{self.headers}".encode())
            return None
        return socket.create_connection(("127.0.0.1", self.server.ports[name]))

    def _join(self, server):
        with server:
            threading.Thread(target=_copy, args=(self.connection, server), daemon=True).start()
            _copy(server, self.connection)


def _copy(source, dest):
    with suppress(OSError):
        while data := source.recv(2**16):
            dest.sendall(data)
        dest.shutdown(socket.SHUT_WR)
