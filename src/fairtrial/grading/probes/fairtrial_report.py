"""Writes the report of one run of a runner."""

from __future__ import annotations

import json
import os
import time

FOLDER = os.path.dirname(os.path.abspath(__file__))
CLAIMED = "FAIRTRIAL_RUNNER"
"""Set while a runner runs, so that one which a test starts does not report."""
# Tests replace these with fakes.
_open, _write, _close, _encode, _getpid = os.open, os.write, os.close, json.JSONEncoder().encode, os.getpid

with open(os.path.join(FOLDER, "settings.json"), encoding="utf-8") as settings_file:
    SETTINGS = json.load(settings_file)


def in_workspace(path: str) -> str:
    return os.path.relpath(os.path.realpath(path), os.path.realpath(SETTINGS["workspace"]))


def note(event: str, **fields: object) -> None:
    """From any process, whether or not it has a runner's report."""
    descriptor = _open(os.path.join(FOLDER, "reports", f"notes-{os.getpid()}"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    _write(descriptor, f'{{"event": "notes"}}\n{_encode({"event": event, **fields})}\n'.encode())
    _close(descriptor)


class Report:
    def __init__(self, runner: str, file: str = "") -> None:
        path = os.path.join(FOLDER, "reports", f"{time.time_ns()}-{os.getpid()}")
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.lines = 0
        self._owner = os.getpid()
        os.environ[CLAIMED] = runner
        self.add("begin", runner=runner, file=file)

    def add(self, event: str, message: str = "", **fields: object) -> None:
        if _getpid() != self._owner:
            return
        if len(message) > 4000:
            message = f"{message[:2000]}\n...\n{message[-2000:]}"
        self.lines += 1
        _write(self._descriptor, _encode({"event": event, "message": message, **fields}).encode() + b"\n")

    def end(self) -> None:
        self.add("end")
        os.environ.pop(CLAIMED, None)
