"""What Node tells of the process as a whole: its modules, its variables, what it prints, and the files that it uses."""

import base64
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from fairtrial.agents.own_clients import current_turn
from fairtrial.core.audits import RELAYED, listen
from fairtrial.core.errors import did_you_mean
from fairtrial.frontends.base import sources
from fairtrial.frontends.typescript import own_clients


class SharedState:
    def __init__(self, send: Callable[..., None]) -> None:
        self.imports: dict[str, dict[str, str]] = {}
        """By the path of a module, the file that each of its specifiers led to."""
        self._send, self._is_nodes_own = send, False
        listen(["os.putenv", "os.unsetenv"], self._share_variable)

    def requests(self) -> dict[str, Callable[..., Any]]:
        return {
            "source": self._source,
            "imported": self._imported,
            "variable": self._take_variable,
            "print": self._print,
            "heard": self._heard,
            "started": self._started,
            "did_you_mean": did_you_mean,
            "request": own_clients.note_request,
        }

    def _source(self, path: str, text: str) -> str | None:
        """Returns the text to compile in its place, if it has been edited since it was first loaded."""
        source = text.encode(errors="replace")
        first = sources.setdefault(path, source)
        self.imports.setdefault(path, {})
        return None if first == source else first.decode()

    def _imported(self, importer: str, specifier: str, path: str) -> None:
        if importer in self.imports:
            self.imports[importer][specifier] = path

    def _take_variable(self, name: str, value: str | None) -> None:
        self._is_nodes_own = True
        with suppress(ValueError, OSError):
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self._is_nodes_own = False

    def _share_variable(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if not self._is_nodes_own:
            name, *value = map(os.fsdecode, arguments)
            self._send("variable", name, value[0] if value else None)

    def _print(self, stream: str, data: str) -> None:
        (sys.stdout if stream == "stdout" else sys.stderr).buffer.write(base64.b64decode(data))

    def _heard(self, use: str, path: str) -> None:
        if use != "stat":
            return sys.audit(RELAYED, use, path)
        sys.audit(RELAYED, "exists", path)
        for aspect, word in (("size", b".size"), ("time", b"mtime")):
            if any(word in sources[module] for module in self.imports):
                sys.audit(RELAYED, aspect, path)

    def _started(self, words: list[str], folder: str) -> None:
        if conversation := current_turn.get():
            conversation.notes.has_started_program = True
        sys.audit(RELAYED, "program", folder, words)
