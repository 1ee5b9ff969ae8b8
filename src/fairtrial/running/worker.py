"""The process that runs attempts on another machine. It ends when its socket does.

It is apart from Ray's own process, so that neither keys nor the user's prints come near Ray's logs.
"""

import asyncio
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from fairtrial.core import secrets
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.trees import remove_tree
from fairtrial.frontends.base import resets, sources
from fairtrial.planning.fingerprints import stored_plan
from fairtrial.planning.own_keys import mask_own_keys
from fairtrial.planning.plan import Job
from fairtrial.planning.planner import plan_for
from fairtrial.records.journal import Finished
from fairtrial.reuse.modules import Modules
from fairtrial.reuse.resuming import aligned, refuse_other_settings
from fairtrial.reuse.watch import Watch, watching
from fairtrial.running import messages
from fairtrial.running.capacity import sandboxes_that_fit
from fairtrial.running.clock import TICK, watching_for_stalls
from fairtrial.running.events import LiveEvent
from fairtrial.running.local import LocalExecutor
from fairtrial.running.process_state import ProcessState
from fairtrial.running.shipping import unpack
from fairtrial.running.streams import Lines, routed_prints
from fairtrial.sandboxes.cache import new_scratch, scratch


class Worker:
    """The sink of its attempts: it passes their events on to the run."""

    def __init__(self, connection: socket.socket, watch: Watch) -> None:
        self._connection, self._watch = connection, watch
        self._reported = 0
        self._sending = threading.RLock()
        self._may_spend = True
        self._running = 0
        self._before_setups: ProcessState | None = None

    async def serve(self) -> None:
        buffer = bytearray()
        # A thread of its own, since the default executor may be full of the user's work.
        inbox: asyncio.Queue[bytes] = asyncio.Queue()
        threading.Thread(target=self._receive, args=[asyncio.get_running_loop(), inbox], daemon=True).start()
        with watching_for_stalls():
            while data := await inbox.get():
                buffer += data
                for message in messages.take_messages(buffer):
                    await self._obey(message)
            if self._running:
                self._executor.cancel()
            while self._running:
                await asyncio.sleep(TICK)

    def _receive(self, loop: asyncio.AbstractEventLoop, inbox: asyncio.Queue[bytes]) -> None:
        with suppress(OSError):
            while data := self._connection.recv(2**20):
                loop.call_soon_threadsafe(inbox.put_nowait, data)
        loop.call_soon_threadsafe(inbox.put_nowait, b"")

    async def _obey(self, message: messages.Message) -> None:
        match message:
            case messages.Join():
                try:
                    await self._join(message)
                    self._send(messages.Ready(sandboxes_that_fit(self._plan.cells)))
                except Exception as error:
                    self._send(messages.Ready(0, summary_of(error)))
            case messages.SetUp():
                self._follow_setup(message)
            case messages.Start():
                self._running += 1
                self._executor.start(self._plan.job(message.number), message.run_id, self)
            case messages.Cancel():
                self._executor.cancel()
            case messages.StopSpending():
                self._may_spend = False

    async def _join(self, join: messages.Join) -> None:
        root = self._watch.files.root
        unpack(join.project, root)
        os.chdir(root)
        os.environ.update(join.variables)
        mask_own_keys()
        for name in join.secrets:
            secrets.remember(os.environ[name])
        if join.plan.request.kind == "exp":
            self._watch.prepare_for_adoption()
        self._plan = aligned(plan_for(root, join.plan.request), join.plan)
        refuse_other_settings(stored_plan(self._plan, lambda cell: None), join.plan)
        # The run has its own account of the loading.
        self._watch.loaded, self._reported = len(sources), len(self._watch.sightings)
        self._executor = LocalExecutor(self._plan, note=lambda text: None)
        await self._executor.prepare([cell for cell in self._plan.cells if cell.first in join.pending])
        if any(cell.setup for cell in self._plan.cells):
            self._before_setups = ProcessState(Modules(self._plan, self._watch.files).objects.values())

    def _follow_setup(self, set_up: messages.SetUp) -> None:
        unpack(set_up.project, self._watch.files.root)
        for cell in self._plan.cells:
            cell.environment.read_rules()
        if self._before_setups:
            self._before_setups.restore()
        for reset in resets:
            reset()
        for name, value in set_up.variables.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def lose(self, job: Job, error: Exception) -> None:
        # The run then gives this worker's attempts to another, and names the one that keeps failing.
        os._exit(1)

    def finish(self, job: Job, result: Callable[[], Finished]) -> None:
        try:
            finished = result()
        except Exception as error:
            return self.lose(job, error)
        self._running -= 1
        sightings = self._watch.since(self._reported)
        self._reported += len(sightings)
        self._send(messages.Done(finished, sightings))

    def _send(self, message: messages.Message) -> None:
        with self._sending, suppress(OSError):
            self._connection.sendall(messages.framed(message))

    def emit(self, job: Job, event: LiveEvent) -> None:
        self._send(messages.Emitted(job.number, event))

    def may_spend(self) -> bool:
        return self._may_spend


def main() -> None:
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    with routed_prints(Lines(lambda event: None)), watching(new_scratch()) as watch:
        asyncio.new_event_loop().run_until_complete(Worker(connection, watch).serve())
    remove_tree(scratch())
    os._exit(0)


if __name__ == "__main__":
    main()
