"""The Ray actor on each node. It only starts a worker process and passes bytes to and from it."""

import socket
import subprocess
import sys
from contextlib import suppress


class Relay:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "fairtrial.running.worker", str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def send(self, data: bytes) -> None:
        with suppress(OSError):
            self._socket.sendall(data)

    def receive(self) -> bytes:
        """Empty once the worker has gone."""
        try:
            return self._socket.recv(2**22)
        except OSError:
            return b""

    def close(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            self._socket.shutdown(socket.SHUT_WR)
            self._process.wait(10)
        self._process.kill()
