"""The one way to the real stdout and stderr while a command runs."""

import os
import re
import select
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TextIO

import msgspec

from fairtrial.core.events import Logged, Stream
from fairtrial.core.outlets import open_outlet
from fairtrial.reporting.json_pieces import pieces
from fairtrial.reporting.settings import OutputSettings
from fairtrial.reporting.styles import Line, rendered
from fairtrial.running.streams import Lines, routed_prints

# On GitHub Actions such a line is a command to the runner.
_WORKFLOW_COMMAND = re.compile(r"(?m)^(\s*:)(:)|(#)(#\[)")


class Terminal:
    def __init__(self, settings: OutputSettings) -> None:
        self.settings = settings
        self.out: TextIO = sys.stdout
        self.err: TextIO = sys.stderr
        self.above_live_view: Callable[[str], None] | None = None
        self._lock = threading.RLock()
        self._on_actions = bool(os.environ.get("GITHUB_ACTIONS"))
        self._drain: Callable[[], None] = lambda: None

    def show(self, lines: Iterable[Line]) -> None:
        """Our own output, which --json turns off."""
        if self.settings.ui != "json":
            self.write(lines, "stdout")

    def show_results(self, lines: Iterable[Line]) -> None:
        """After all that child processes have written so far."""
        self._drain()
        self.show(lines)

    def write(self, lines: Iterable[Line], stream: Stream) -> None:
        to_stdout = stream != "stderr" and self.settings.ui != "json"
        text = "".join(rendered(line, self.settings.color and to_stdout) + "\n" for line in lines)
        if self._on_actions:
            text = _WORKFLOW_COMMAND.sub(r"\1\3 \2\4", text)
        if self.above_live_view and (to_stdout or self.err.isatty()):
            self.above_live_view(text)
        else:
            self.raw(text, self.out if to_stdout else self.err)

    def document(self, value: Any) -> None:
        for piece in pieces(value):
            self._json(piece)
        self._json(b"\n")

    def long_document(self, head: Mapping[str, Any], name: str, items: Iterable[Any]) -> None:
        """An object whose last field is a list that may not fit in memory. Each item is on one line."""
        opening = msgspec.json.format(msgspec.json.encode({**head, name: []}), indent=0)
        self._json(opening.removesuffix(b"]}"))
        for position, item in enumerate(items):
            self._json((b",\n" if position else b"\n") + msgspec.json.encode(item))
        self._json(b"\n]}\n")

    def _json(self, encoded: bytes) -> None:
        text = encoded.decode()
        if not text.isascii() or "\x7f" in text:
            # JSON allows these as they are, and a terminal may obey them.
            text = re.sub("[\x7f-\x9f\u202a-\u202e]", lambda found: f"\\u{ord(found[0]):04x}", text)
        self.raw(text, self.out)

    def raw(self, text: str, file: TextIO) -> None:
        # A command's streams never raise. Under `evals.run()` they are the caller's, and must not end the run either.
        with self._lock, suppress(OSError, ValueError):
            file.write(text)
            file.flush()

    def _pass_on(self, printed: Logged) -> None:
        self.write([printed.text], printed.stream)

    @contextmanager
    def capturing(self, *, child_processes: bool) -> Iterator[None]:
        """Everything that others print comes through here, masked and clear of the live view and the JSON."""
        with ExitStack() as stack:
            if child_processes:
                stack.enter_context(self._descriptors_captured())
            stack.enter_context(routed_prints(Lines(self._pass_on)))
            yield

    @contextmanager
    def _descriptors_captured(self) -> Iterator[None]:
        lines, reading = Lines(self._pass_on), threading.Lock()
        self.out = open_outlet(os.dup(1), holds_results=True)
        self.err = open_outlet(os.dup(2), holds_results=False)
        pipes: dict[int, Stream] = {}
        streams: tuple[Stream, Stream] = ("stdout", "stderr")
        for fd, stream in enumerate(streams, 1):
            ours, theirs = os.pipe()
            os.dup2(theirs, fd)
            os.close(theirs)
            pipes[ours] = stream

        def drain() -> None:
            with reading:
                for pipe in select.select(list(pipes), [], [], 0)[0]:
                    if data := os.read(pipe, 2**20):
                        lines.add(pipes[pipe], data)
                    else:
                        del pipes[pipe]

        def follow() -> None:
            while pipes:
                select.select(list(pipes), [], [])
                drain()

        self._drain = drain
        threading.Thread(target=follow, daemon=True, name="fairtrial-output").start()
        try:
            yield
        finally:
            # Under --json, even what is printed at exit stays off stdout.
            os.dup2((self.err if self.settings.ui == "json" else self.out).fileno(), 1)
            os.dup2(self.err.fileno(), 2)
            drain()
            lines.flush()
