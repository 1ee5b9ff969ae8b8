"""Signs that an agent function reaches a model by itself, and so does things that we do not see."""

import asyncio
import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any
from urllib.parse import urlsplit

from fairtrial.core.audits import listen
from fairtrial.core.callers import OURS, is_installed, is_users
from fairtrial.core.calling import Lane, current_lane
from fairtrial.route.provider import KEY_VARIABLES, PROVIDERS, any_model_of

_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork")
_CLIENT_PACKAGES = ("openai.", "anthropic.", "google.genai.", "litellm.", "groq.", "mistralai.", "cohere.", "ollama.")


def watch_connections() -> None:
    listen(["socket.connect"], _note_connection)
    listen(_PROGRAM_EVENTS, _note_program)


def _note_connection(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    if lane := current_lane.get():
        lane.connections += 1
        if isinstance(address := arguments[1], tuple):
            lane.addresses |= {address[:2]}


def _note_program(event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
    """We start programs too, such as the sandbox for a `ctx.exec`."""
    lane = current_lane.get()
    while lane and frame and not frame.f_code.co_filename.startswith(OURS):
        if is_users(frame.f_code.co_filename) or is_installed(frame.f_code.co_filename):
            lane.programs += 1
            return
        frame = frame.f_back


async def reached_a_provider(lane: Lane) -> bool:
    """The route itself is on a port of loopback that no provider has."""
    ports = {port for _, port in _servers()}
    if not any(address[1] in ports for address in lane.addresses):
        return False
    return not lane.addresses.isdisjoint(await asyncio.to_thread(_provider_addresses))


@cache
def _servers() -> list[tuple[str, int]]:
    """Of the providers for which this process has a key."""
    servers = []
    for name, variable in zip(PROVIDERS, KEY_VARIABLES, strict=True):
        if os.environ.get(variable):
            url = urlsplit(any_model_of(name).base_url)
            servers.append((str(url.hostname), url.port or (443 if url.scheme == "https" else 80)))
    return servers


@cache
def _provider_addresses() -> frozenset[tuple[str, int]]:
    addresses = set(_servers())
    for host, port in _servers():
        with suppress(OSError):
            addresses |= {(str(found[4][0]), port) for found in socket.getaddrinfo(host, port)}
    return frozenset(addresses)


class CallTimer:
    """Times the calls of a provider's SDK, by looking now and then at where the agent is waiting."""

    def __init__(self) -> None:
        self._call: FrameType | None = None
        self._since = 0.0

    def look(self, task: asyncio.Task[Any], lane: Lane) -> float:
        """For how long it has been in the call that it is in now."""
        frames = _frames_of_thread(lane.thread_id) if lane.running else _frames_of_task(task)
        call = next((each for each in frames if each.f_globals.get("__name__", "").startswith(_CLIENT_PACKAGES)), None)
        # A stream is one frame too, for as long as it goes on.
        if call is None or call is not self._call or "stream" in os.path.basename(call.f_code.co_filename):
            self._call, self._since = call, time.monotonic()
        return time.monotonic() - self._since


def _frames_of_task(task: asyncio.Task[Any]) -> Iterator[FrameType]:
    """Outermost first."""
    waiting: Any = task.get_coro()
    while frame := getattr(waiting, "cr_frame", None):
        yield frame
        waiting = waiting.cr_await


def _frames_of_thread(thread_id: int | None) -> Iterator[FrameType]:
    frames, frame = [], sys._current_frames().get(thread_id or 0)
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return reversed(frames)
