"""Writes the report of one run of a runner."""

from __future__ import annotations

import json
import os
import time

FOLDER = os.path.dirname(os.path.abspath(__file__))
CLAIMED = "FAIRTRIAL_RUNNER"
"""Set while a runner runs, so that one which a test starts does not report."""

with open(os.path.join(FOLDER, "settings.json"), encoding="utf-8") as settings_file:
    SETTINGS = json.load(settings_file)


def in_workspace(path: str) -> str:
    return os.path.relpath(os.path.realpath(path), os.path.realpath(SETTINGS["workspace"]))


class Report:
    def __init__(self, runner: str, file: str = "") -> None:
        path = os.path.join(FOLDER, "reports", f"{time.time_ns()}-{os.getpid()}")
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.lines = 0
        # Tests replace these with fakes.
        self._write, self._encode, self._getpid = os.write, json.JSONEncoder().encode, os.getpid
        self._owner = os.getpid()
        os.environ[CLAIMED] = runner
        self.add("begin", runner=runner, file=file)

    def add(self, event: str, message: str = "", **fields: object) -> None:
        if self._getpid() != self._owner:
            return
        if len(message) > 4000:
            message = f"{message[:2000]}\n...\n{message[-2000:]}"
        self.lines += 1
        self._write(self._descriptor, self._encode({"event": event, "message": message, **fields}).encode() + b"\n")

    def end(self) -> None:
        self.add("end")
        os.environ.pop(CLAIMED, None)
