"""Runs the host's own tools, such as npm, git and a container engine."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from fairtrial.core.errors import Cause, InfraError
from fairtrial.core.text import clip

_TETHER = (sys.executable, "-I", "-S", Path(__file__).with_name("tether.py"))


async def run_program(
    cause: Cause, *argv: str | Path, env: Mapping[str, str] | None = None, is_tethered: bool = False
) -> str:
    """Its output. A failure is an infra error with what the program said. A tethered one ends with the runner."""
    try:
        process = await asyncio.create_subprocess_exec(
            *(_TETHER if is_tethered else ()),
            *argv,
            stdin=subprocess.PIPE if is_tethered else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            start_new_session=True,
        )
    except OSError as error:
        raise InfraError(f"{argv[0]} could not be started: {error.strerror}.", cause=cause) from None
    assert process.stdout and process.stderr
    try:
        out, err, _ = await asyncio.gather(process.stdout.read(), process.stderr.read(), process.wait())
    except asyncio.CancelledError:
        if process.stdin:
            process.stdin.close()
        else:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
        raise
    if process.returncode:
        # A build tells on stdout what went wrong, and on stderr only that something did.
        said = clip((out[-1500:] + err).decode(errors="replace").strip(), 3000)
        raise InfraError(f"{os.path.basename(argv[0])} exited with {process.returncode}: {said}", cause=cause)
    return out.decode(errors="replace").strip()


_asked_ahead: dict[tuple[str | Path, ...], Callable[[], tuple[bool, str]]] = {}


@contextmanager
def asking_ahead(*questions: Sequence[str]) -> Iterator[None]:
    """These run meanwhile, so that `ask_program` need not wait for them. None is left running afterwards."""
    for argv in questions:
        with suppress(OSError):
            _asked_ahead[tuple(argv)] = cache(partial(_answer_of, _start_question(argv)))
    try:
        yield
    finally:
        for answer in _asked_ahead.values():
            answer()


def ask_program(*argv: str | Path, timeout: float = 20, env: Mapping[str, str] | None = None) -> tuple[bool, str]:
    """Put a quick question to a program. Returns whether it succeeded, and its answer or complaint."""
    if argv in _asked_ahead:
        return _asked_ahead.pop(argv)()
    try:
        return _answer_of(_start_question(argv, env), timeout)
    except OSError as error:
        return False, str(error)


def _start_question(argv: Sequence[str | Path], env: Mapping[str, str] | None = None) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True, errors="replace", env=env
    )


def _answer_of(process: subprocess.Popen[str], timeout: float = 20) -> tuple[bool, str]:
    with process:
        try:
            answer, complaint = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as error:
            return False, str(error)
        finally:
            process.kill()
    return process.returncode == 0, (complaint if process.returncode else answer).strip()
