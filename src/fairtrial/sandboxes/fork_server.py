"""The host's end of a fork server, which starts a bubblewrap sandbox in a fraction of bubblewrap's own time."""

import atexit
import marshal
import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from fairtrial.sandboxes.base import UID
from fairtrial.sandboxes.cache import scratch, section
from fairtrial.sandboxes.guests import GUEST_ARGUMENTS, Guest, guest_program

# As in guest/forking.py, which only a sandbox can import.
_OWN = "/fork-server"


class Mount(NamedTuple):
    """One that belongs to a single sandbox."""

    kind: Literal["bind", "ro-bind", "overlay"]
    inside: str
    folders: Sequence[Path]
    """Of the host. An overlay has three: its lower layer, its upper layer and its work folder."""


class ForkServer:
    def __init__(self, bubblewrap: Sequence[str], python: str) -> None:
        """`bubblewrap` is the command, with the view that all its sandboxes share."""
        self.is_usable = True
        """Cleared where the system allows bubblewrap to make namespaces, but not what it starts."""
        self._shown = {f"{scratch()}/": f"{_OWN}/scratch/", f"{section('environments')}/": f"{_OWN}/environments/"}
        argv = [*bubblewrap, "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--dir", f"{_OWN}/root"]
        for folder, inside in self._shown.items():
            argv += ["--bind", folder, inside]
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*argv, python, *GUEST_ARGUMENTS, "forks"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                start_new_session=True,
            )
        with suppress(OSError):
            self._control.sendall(guest_program(compiled=True))
        atexit.register(self._close)

    def fork(self, mounts: Sequence[Mount], shares_network: bool) -> Guest:
        """Returns at once. If the server has gone, the guest's connection just ends."""
        wanted = [(each.kind, each.inside, *map(self._inside, each.folders)) for each in mounts]
        request = marshal.dumps((wanted, shares_network, UID))
        ours, theirs = socket.socketpair()
        errors, their_errors = os.pipe()
        handover, their_handover = socket.socketpair()
        with theirs, their_handover, suppress(OSError):
            passed = [theirs.fileno(), their_errors, their_handover.fileno()]
            socket.send_fds(self._control, [b"%08d%s" % (len(request), request)], passed)
        os.close(their_errors)
        return Guest(connection=ours, errors=errors, handover=handover)

    def _inside(self, folder: Path) -> str:
        path = str(folder)
        outside = next(each for each in self._shown if path.startswith(each))
        return self._shown[outside] + path.removeprefix(outside)

    def _close(self) -> None:
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=10)
