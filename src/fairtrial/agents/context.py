"""The `ctx` that an agent function receives."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar, cast

import msgspec

from fairtrial.core.callers import from_caller
from fairtrial.core.durations import seconds
from fairtrial.core.errors import UsageError
from fairtrial.core.measures import Better
from fairtrial.core.secrets import Secret
from fairtrial.core.trees import walk
from fairtrial.core.turns import ExecResult, Turn
from fairtrial.core.values import fresh
from fairtrial.route.provider import Provider, any_model_of
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.environment import Environment, Variables, revealed, variables
from fairtrial.sandboxes.home import checked_path, with_home

T = TypeVar("T")
_cannot_wait = ContextVar("cannot_wait", default=False)


@contextmanager
def refusing_calls_on_ctx() -> Iterator[None]:
    """Around a synchronous function on the event loop, whose `ctx.exec(...)` would never run."""
    token = _cannot_wait.set(True)
    try:
        yield
    finally:
        _cannot_wait.reset(token)


class Signal(msgspec.Struct, eq=False):
    """Set when the attempt is cancelled or out of time. Any thread may ask, or wait."""

    watched: bool = False
    """Whether the agent has ever asked, and so may want a moment to stop by itself."""
    _set: bool = False
    _listeners: list[Callable[[], object]] = []

    def is_set(self) -> bool:
        self.watched = True
        return self._set

    def set(self) -> None:
        self._set = True
        for listener in self._listeners:
            listener()

    def listen(self, listener: Callable[[], object]) -> None:
        """It may be called from any thread, or from a signal handler."""
        self._listeners.append(listener)
        if self.is_set():
            listener()

    def wait(self, timeout: float | None = None) -> bool:
        """Block a synchronous agent until the signal or the timeout, and say whether it is set."""
        waiter = threading.Event()
        self.listen(waiter.set)
        try:
            return waiter.wait(timeout)
        finally:
            self._listeners.remove(waiter.set)


@dataclass(frozen=True)
class ModelAccess:
    """What to give a provider's client, so that its calls go through the attempt's route."""

    base_url: str
    api_key: str
    """It works only for this attempt. The route puts the real key in its place."""


class Command(NamedTuple):
    line: str | Sequence[str]
    env: Mapping[str, str]
    stdin: str | bytes | None
    background: bool


class SandboxWatcher(Protocol):
    """The running attempt, which owns the sandbox and takes note of what is done in it."""

    loop: asyncio.AbstractEventLoop
    ctx: "AgentContext"

    async def box(self) -> Box: ...

    async def model_access(self, provider: Provider) -> ModelAccess: ...

    def saw_command(self, command: Command, result: ExecResult, started: float, by_agent: bool) -> None: ...

    def saw_read(self, content: bytes | None, by_agent: bool) -> None: ...

    def score(self, name: str, value: float, better: Better) -> None: ...

    def saw_case_read(self) -> None: ...

    def saw_write(self, path: str, content: bytes | Path, by_agent: bool) -> None: ...


class SandboxCalls:
    """Commands and files in the attempt's sandbox. A path starts at the workspace, or with `~/` at the home.

    Await these calls. In a synchronous agent function they block and return their result.
    """

    _watcher: SandboxWatcher
    _by_agent: ClassVar[bool]

    def exec(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | str | None = None,
        env: Variables | None = None,
        stdin: str | bytes | None = None,
        background: bool = False,
    ) -> Coroutine[Any, Any, ExecResult]:
        """Run a shell line, or an argv without a shell, in the workspace."""
        limit = None if timeout is None else seconds(timeout)
        given = variables(env or {})
        values = revealed(given)

        async def run(box: Box) -> ExecResult:
            started = time.monotonic()
            result = await box.exec(
                command,
                timeout=limit,
                env=box.variables(given),
                stdin=stdin,
                background=background,
                by_body=not self._by_agent,
            )
            self._watcher.saw_command(Command(command, values, stdin, background), result, started, self._by_agent)
            return result

        async def guarded(box: Box) -> ExecResult:
            async with box.guard.running(command, len(self._watcher.ctx.history)):
                return await run(box)

        return self._in_box(run if self._by_agent else guarded)

    def read_bytes(self, path: str | os.PathLike[str]) -> Coroutine[Any, Any, bytes | None]:
        """A file's bytes, or None when it is missing."""
        return self._in_box(lambda box: self._read(box, os.fspath(path)))

    def read_file(self, path: str | os.PathLike[str]) -> Coroutine[Any, Any, str | None]:
        """A file's text, or None when it is missing."""

        async def read(box: Box) -> str | None:
            data = await self._read(box, os.fspath(path))
            return None if data is None else data.decode(errors="replace")

        return self._in_box(read)

    def write_file(self, path: str | os.PathLike[str], content: str | bytes) -> Coroutine[Any, Any, None]:
        """Write a file, making its folders."""
        data = content.encode() if isinstance(content, str) else bytes(memoryview(content))
        dest = checked_path(os.fspath(path))
        self._watcher.saw_write(dest, data, self._by_agent)
        return self._put(dest, lambda box, place: box.write_bytes(place, data), lambda place: {place: data})

    def upload(self, source: str | os.PathLike[str], dest: str | None = None) -> Coroutine[Any, Any, None]:
        """Copy a file or folder of the host. A relative source starts at the calling file's folder."""
        resolved = from_caller(source)
        if not resolved.exists():
            raise UsageError(f"There is no {source} to upload (looked for {resolved}).")
        top = checked_path(os.fspath(dest)) if dest else resolved.name
        if top.rstrip("/") == "~" and resolved.is_file():
            top = f"~/{resolved.name}"
        self._watcher.saw_write(top, resolved, self._by_agent)

        def files(place: str) -> dict[str, bytes]:
            return {f"{place}/{item.path}": item.content() for item in walk(resolved) if item.kind == "file"}

        return self._put(top, lambda box, place: box.upload(resolved, place), files)

    async def _read(self, box: Box, path: str) -> bytes | None:
        path = with_home(checked_path(path), box.home)
        if not self._by_agent:
            await box.guard.note_read(path, self._watcher.ctx.history)
        content = await box.read_bytes(path)
        self._watcher.saw_read(content, self._by_agent)
        return content

    def _put(
        self, dest: str, write: Callable[[Box, str], Awaitable[None]], files: Callable[[str], Mapping[str, bytes]]
    ) -> Coroutine[Any, Any, None]:
        """`write` and `files` are given `dest` as the sandbox takes it."""

        async def put(box: Box) -> None:
            place = with_home(dest, box.home)
            if self._by_agent:
                return await write(box, place)
            async with box.guard.writing(lambda: files(place), len(self._watcher.ctx.history)):
                await write(box, place)

        return self._in_box(put)

    def _to_be_awaited(self, call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        return call

    def _in_box(self, call: Callable[[Box], Awaitable[T]]) -> Coroutine[Any, Any, T]:
        async def run() -> T:
            box = await self._watcher.box()
            result = await call(box)
            if not self._by_agent:
                await box.guard.check(len(self._watcher.ctx.history))
            return result

        return self._on_loop(run())

    def _on_loop(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        loop = asyncio._get_running_loop()
        if _cannot_wait.get():
            work.close()
            raise UsageError("It must be an `async def` to await a call on ctx.")
        if loop is self._watcher.loop:
            return self._to_be_awaited(work)
        future = asyncio.run_coroutine_threadsafe(work, self._watcher.loop)
        if loop is None:
            return cast(Coroutine[Any, Any, T], future.result())

        async def from_other_loop() -> T:
            return await asyncio.wrap_future(future)

        return from_other_loop()


class AgentContext(SandboxCalls):
    """One attempt's facts, for the agent function."""

    _by_agent = True

    def __init__(
        self,
        watcher: SandboxWatcher,
        case: Mapping[str, Any] | None,
        n: int,
        flags: Mapping[str, Any],
        environment: Environment,
        signal: Signal,
    ) -> None:
        self._watcher = watcher
        self._case = case
        self.n = n
        self.flags = flags
        self.environment = environment
        """An agent in this process reads its `rules` here."""
        self.history: list[Turn] = []
        """The earlier turns of this attempt."""
        self.state: Any = {}
        """Kept between turns. In a suite it is what `setup` returned."""
        self.resume: Any = None
        """The answer to the interrupt, on a turn that resumes one."""
        self.signal = signal

    @cached_property
    def case(self) -> Any:
        """A copy, so that one attempt's edits never reach another."""
        self._watcher.saw_case_read()
        return fresh(self._case)

    def score(self, name: str, value: float, better: Better = "higher") -> None:
        """`c.score`, for the `check` of a suite's step."""
        self._watcher.score(name, value, better)

    def model(
        self, provider: str, *, base_url: str | None = None, api_key: Secret | None = None
    ) -> Coroutine[Any, Any, ModelAccess]:
        """The `base_url` and `api_key` for a client of "anthropic", "openai", "google" or "openrouter".

        Its calls are then recorded, metered and retried. The arguments name another server to forward them to.
        """
        return self._on_loop(self._watcher.model_access(any_model_of(provider, base_url, api_key)))
