"""Serves a proxy request for the sandbox itself or a sidecar, since busybox's wget and others ignore no_proxy."""

from __future__ import annotations

import _socket
import _thread

CONNECT_SECONDS = 2
_HOP_HEADERS = (b"connection:", b"proxy-connection:", b"keep-alive:")


def serve_nearby(client: _socket.socket, start: bytes) -> bool:
    """`start` is what the client has sent so far. False when it is for the gateway."""
    method, _, rest = start.partition(b" ")
    target, _, rest = rest.partition(b" ")
    is_tunnel = method == b"CONNECT"
    if not (is_tunnel or target.startswith(b"http://")):
        return False
    place, _, path = target.removeprefix(b"http://").partition(b"/")
    host, _, port = place.decode(errors="replace").lower().partition(":")
    server = connection_to(host, port or "80")
    if server is None:
        return False
    head, gap, body = rest.partition(b"\r\n\r\n")
    if is_tunnel:
        client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        server.sendall(body)
    else:
        version, *headers = head.split(b"\r\n")
        kept = [line for line in headers if not line.lower().startswith(_HOP_HEADERS)]
        lines = [b"%s /%s %s" % (method, path, version), b"Connection: close", *kept]
        server.sendall(b"\r\n".join(lines) + gap + body)
    _thread.start_new_thread(copy, (client, server))
    copy(server, client)
    return True


def connection_to(host: str, port: str) -> _socket.socket | None:
    for address in addresses_of(host):
        server = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
        try:
            server.settimeout(CONNECT_SECONDS)
            server.connect((address, int(port)))
            server.settimeout(None)
            return server
        except (OSError, ValueError, OverflowError):
            server.close()
    return None


def addresses_of(host: str) -> list[str]:
    if host.replace(".", "").isdecimal() and host.startswith(("127.", "0.0.0.0")):
        return [host]
    try:
        with open("/etc/hosts", errors="replace") as lines:
            rows = [line.partition("#")[0].lower().split() for line in lines]
    except OSError:
        return []
    return [row[0] for row in rows if host in row]


def copy(source: _socket.socket, dest: _socket.socket) -> None:
    try:
        while data := source.recv(1 << 18):
            dest.sendall(data)
        dest.shutdown(_socket.SHUT_WR)
    except OSError:
        return
