"""Digests of what an agent is given for a turn, besides the recorded prompt. A replay must be given the same."""

import json
import os
import sys
from collections.abc import Sequence

from fairtrial.agents.context import Command
from fairtrial.agents.conversation import Conversation
from fairtrial.core.remains import Found
from fairtrial.core.secrets import mask, mask_bytes
from fairtrial.core.trees import digest
from fairtrial.core.turns import ExecResult
from fairtrial.core.values import plain
from fairtrial.records.format import Preparation
from fairtrial.running.naming import names, text_of


def sent_digest(prompt: str, conversation: Conversation) -> str:
    if not conversation.resuming:
        return digest(f"send {mask(prompt)}")
    answer = conversation.ctx.resume
    return digest(f"resume {type(answer).__name__} {json.dumps(plain(answer, sys.maxsize))}")


class Deeds:
    """What the body has done in the sandbox since the last turn."""

    def __init__(self) -> None:
        self.has_commands = False
        self._commands = self._seen = ""
        self._texts: list[str] = []

    def ran(self, command: Command, result: ExecResult) -> None:
        line = command.line if isinstance(command.line, str) else list(map(os.fspath, command.line))
        stdin = command.stdin.encode(errors="replace") if isinstance(command.stdin, str) else command.stdin or b""
        variables = {name: mask(value) for name, value in sorted(command.env.items())}
        asked = [mask(json.dumps(line)), variables, digest(mask_bytes(stdin)), command.background, result.timed_out]
        self.has_commands = True
        self._commands = digest(f"{self._commands} {asked}")
        self._texts.append(text_of(command.line, command.env, command.stdin))
        self.saw(f"{result.exit_code} {result.stdout}\0{result.stderr}".encode(errors="replace"))

    def saw(self, content: bytes | None) -> None:
        self._seen = digest(f"{self._seen} {content is not None and digest(mask_bytes(content))}")

    def as_preparation(self, found: Found, had_process: bool) -> Preparation:
        effect = found.effect
        if self.has_commands and (had_process or _may_hide_an_effect(found, self._texts)):
            effect = digest(f"{effect} {self._commands}")
        return Preparation(effect=effect, course=self._seen and digest(f"{self._commands} {self._seen}"))


def _may_hide_an_effect(found: Found, commands: Sequence[str]) -> bool:
    """Then the commands themselves are all that there is to compare."""
    diff, remains = found.diff, found.remains
    if diff.unseen or any(each.filling != "cache" for each in diff.left_out):
        return True
    if remains is None:
        return False
    if remains.process:
        return True
    return any(not gap.only_if_named or any(names(text, gap.path) for text in commands) for gap in remains.gaps)
