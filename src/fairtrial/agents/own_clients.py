"""What an agent in this process reaches by itself, and so without the route: models, other servers and programs."""

import functools
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from fairtrial.core.audits import listen
from fairtrial.core.callers import OURS, is_installed, is_users
from fairtrial.core.calling import current_lane

if TYPE_CHECKING:
    from fairtrial.agents.conversation import Conversation

RUNNER_PID = os.getpid()
_PROGRAM_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork")
_HTTP_LIBRARIES = ("httpx", "httpx2", "requests", "aiohttp", "urllib.request")
_THREAD_POOLS = "concurrent.futures.thread"
_WATCHED = frozenset({*_HTTP_LIBRARIES, _THREAD_POOLS})

current_turn: ContextVar["Conversation | None"] = ContextVar("turn", default=None)
"""Set while the agent's own code runs."""
_in_attempts_pool: ContextVar[bool] = ContextVar("in an attempt's pool", default=False)
strays: list[str] = []
"""The address of each model call that cannot be given to an attempt. It may be that of any turn under way."""
queued_jobs: dict[object, tuple["Conversation", float]] = {}
"""Those that wait for a thread of their pool: whose each is, and since when."""
STRAY = "a model was called in a thread that has no context. Use asyncio.to_thread() or a ThreadPoolExecutor"


@functools.cache
def watch_own_clients() -> None:
    listen(["socket.connect"], _note_connection)
    listen(["http.client.send"], _note_sending)
    listen(_PROGRAM_EVENTS, _note_program)
    sys.meta_path.insert(0, _LateImports())
    for name in _WATCHED.intersection(sys.modules):
        _watch(sys.modules[name])


def is_in_an_attempt() -> bool:
    return current_lane.get() is not None or _in_attempts_pool.get()


def _note_connection(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    if conversation := current_turn.get():
        conversation.notes.has_connected = True


def _note_sending(event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
    from fairtrial.agents.http_libraries import note_sending

    note_sending(*arguments)


def _note_program(event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
    """We start programs too, such as the sandbox for a `ctx.exec`."""
    conversation = current_turn.get()
    while conversation and frame and not frame.f_code.co_filename.startswith(OURS):
        if is_users(frame.f_code.co_filename) or is_installed(frame.f_code.co_filename):
            conversation.notes.has_started_program = True
            return
        frame = frame.f_back


def _watch(module: ModuleType) -> None:
    # A module or a folder of the user's own may have the same name.
    file = getattr(module, "__file__", None)
    if not file or is_users(file):
        return
    if module.__name__ == _THREAD_POOLS:
        _follow_into_pools(module.ThreadPoolExecutor)
    else:
        from fairtrial.agents.http_libraries import WRAPPERS

        WRAPPERS[module.__name__](module)


def _follow_into_pools(pool: Any) -> None:
    """A pool's threads have no context. They are told whose job it is, and the user's own variables stay behind."""
    usual = pool.submit

    @functools.wraps(usual)
    def submit(self: Any, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        # The jobs of a pool of interpreters are pickled.
        if not is_in_an_attempt() or type(self).__name__ == "InterpreterPoolExecutor":
            return usual(self, job, *arguments, **options)
        conversation, key = current_turn.get(), object()
        if conversation:
            queued_jobs[key] = (conversation, time.monotonic())

        def run() -> Any:
            queued_jobs.pop(key, None)
            turn, in_pool = current_turn.set(conversation), _in_attempts_pool.set(True)
            try:
                return job(*arguments, **options)
            finally:
                current_turn.reset(turn)
                _in_attempts_pool.reset(in_pool)

        future = usual(self, run)
        # One that is cancelled never runs.
        future.add_done_callback(lambda _: queued_jobs.pop(key, None))
        return future

    pool.submit = submit


class _LateImports:
    """Importing these libraries ourselves would slow every start, and an agent may import one in mid-turn."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _WATCHED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader:
                    spec.loader = _WatchingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _WatchingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _watch(module)
