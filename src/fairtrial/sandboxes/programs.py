"""Runs the host's own tools, such as npm, git and a container engine."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from fairtrial.core.errors import Cause, InfraError
from fairtrial.core.text import clip


async def run_program(cause: Cause, *argv: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Its output. A failure is an infra error with what the program said."""
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            start_new_session=True,
        )
    except OSError as error:
        raise InfraError(f"{argv[0]} could not be started: {error.strerror}.", cause=cause) from None
    try:
        out, err = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        said = clip((err or out).decode(errors="replace").strip(), 2000)
        raise InfraError(f"{os.path.basename(argv[0])} exited with {process.returncode}: {said}", cause=cause)
    return out.decode(errors="replace").strip()


_asked_ahead: dict[tuple[str | Path, ...], subprocess.Popen[str]] = {}


def ask_ahead(*argv: str | Path) -> None:
    """Start a question that `ask_program` will probably put, so that its answer is ready by then."""
    with suppress(OSError):
        _asked_ahead[argv] = _start_question(argv)


def _start_question(argv: Sequence[str | Path]) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, errors="replace")


def ask_program(*argv: str | Path, timeout: float = 20) -> tuple[bool, str]:
    """Put a quick question to a program. Returns whether it succeeded, and its answer or complaint."""
    try:
        with _asked_ahead.pop(argv, None) or _start_question(argv) as process:
            try:
                answer, complaint = process.communicate(timeout=timeout)
            finally:
                process.kill()
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return process.returncode == 0, (complaint if process.returncode else answer).strip()
