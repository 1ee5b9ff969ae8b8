"""The sandbox's end of the connections to the gateway."""

from __future__ import annotations

import _socket
import sys

from .nearby import serve_nearby

connections: dict[bytes, _socket.socket] = {}
unread: set[bytes] = set()
listener: _socket.socket


def listen(handover: int | None) -> int:
    """Not on import, since a forked guest has another network than the one that imported this.

    With a `handover`, the host gets the listener and accepts by itself.
    """
    global listener
    listener = _socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    port = int(listener.getsockname()[1])
    if handover is not None:
        host = _socket.socket(fileno=handover)
        descriptor = listener.fileno().to_bytes(4, sys.byteorder)
        host.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
        host.close()
        listener.close()
    return port


def do_accept(request: int) -> list[bytes]:
    connection = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    connections[b"%d" % request] = connection
    unread.add(b"%d" % request)
    return [b"%d" % request]


def do_recv(_: int, name: bytes) -> list[bytes]:
    connection, is_first = connections[name], name in unread
    unread.discard(name)
    data = connection.recv(1 << 18)
    return [b"" if is_first and serve_nearby(connection, data) else data]


def do_send(_: int, name: bytes, data: bytes) -> list[bytes]:
    connections[name].sendall(data)
    return []


def do_hang_up(_: int, name: bytes) -> list[bytes]:
    # The socket closes with its last reference, once a waiting recv has returned.
    connections.pop(name).shutdown(_socket.SHUT_RDWR)
    return []
