"""The sandbox's end of the connections to the gateway."""

from __future__ import annotations

import _socket

connections: dict[bytes, _socket.socket] = {}
listener: _socket.socket


def listen() -> int:
    """Not on import, since a forked guest has another network than the one that imported this."""
    global listener
    listener = _socket.socket()
    listener.bind(("127.0.0.1", 0))
    listener.listen(128)
    return int(listener.getsockname()[1])


def do_accept(request: int) -> list[bytes]:
    connection = _socket.socket(fileno=listener._accept()[0])  # type: ignore[attr-defined]
    connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    connections[b"%d" % request] = connection
    return [b"%d" % request]


def do_recv(_: int, name: bytes) -> list[bytes]:
    return [connections[name].recv(1 << 18)]


def do_send(_: int, name: bytes, data: bytes) -> list[bytes]:
    connections[name].sendall(data)
    return []


def do_hang_up(_: int, name: bytes) -> list[bytes]:
    # The socket closes with its last reference, once a waiting recv has returned.
    connections.pop(name).shutdown(_socket.SHUT_RDWR)
    return []
