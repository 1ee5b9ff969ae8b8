"""Runs attempts on a Ray cluster: one worker for each node, all reporting to the one journal."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any

from fairtrial.core.calling import call
from fairtrial.core.errors import UsageError
from fairtrial.core.events import Metered
from fairtrial.core.secrets import mask
from fairtrial.core.text import listed, one_line
from fairtrial.frontends.base import Foreign
from fairtrial.planning.plan import Cell, Job
from fairtrial.planning.readiness import needs_sandbox, secrets_of
from fairtrial.records.format import Attempt, Problem
from fairtrial.records.journal import Finished
from fairtrial.reuse.present import Present
from fairtrial.reuse.variables import is_key, is_spelled_in
from fairtrial.route.logins import GATEWAY_TOKEN
from fairtrial.route.provider import KEY_VARIABLES, URL_VARIABLES
from fairtrial.route.stream_ends import TRUST_VARIABLE
from fairtrial.running import messages
from fairtrial.running.capacity import USUAL
from fairtrial.running.events import Sink
from fairtrial.running.process_state import ProcessState
from fairtrial.running.ray_relay import Relay
from fairtrial.running.shipping import packed

MOST_TRIES = 3
"""An attempt that has seen this many workers die is probably what kills them."""
WAIT_FOR_WORKERS = 60.0
CONNECT_SECONDS = 30.0


@dataclass(eq=False)
class _Worker:
    actor: Any
    cpus: int
    slots: int = 0
    """Zero until it is ready."""
    jobs: dict[int, tuple[Job, asyncio.Future[Finished | None]]] = field(default_factory=dict)
    outbox: asyncio.Queue[messages.Message] = field(default_factory=asyncio.Queue)


class RayExecutor:
    def __init__(self, present: Present, note: Callable[[str], None]) -> None:
        self._present, self._plan, self._note = present, present.plan, note
        self._loop = asyncio.get_running_loop()
        self._workers: dict[str, _Worker] = {}
        self._refusals: dict[str, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._cancelled = False
        self._sink: Sink | None = None
        self._ray: Any = None
        self._set_up: messages.SetUp | None = None
        self._variables = os.environ.copy()

    @property
    def capacity(self) -> int:
        return self._plan.concurrency or sum(worker.slots for worker in self._workers.values())

    @cached_property
    def _project(self) -> bytes:
        """As it was planned, so before any setup."""
        return packed(self._plan)

    async def prepare(self, cells: Sequence[Cell]) -> None:
        if self._ray:
            return
        if any(cell.setup for cell in self._plan.cells):
            # Those of each setup come in turn, and a worker joins once.
            cells = self._plan.cells
        keys = sorted({secret.variable for cell in cells for secret in secrets_of(cell)} & self._variables.keys())
        if any(cell.agent.may_ask_for_model for cell in cells):
            keys += [
                name
                for name in (*KEY_VARIABLES, GATEWAY_TOKEN.variable)
                if self._variables.get(name) and name not in keys
            ]
        code = self._present.code.modules.text_outside_bodies()
        settings = [name for name, value in self._variables.items() if not is_key(name, value) and mask(value) == value]
        names = [name for name in settings if is_spelled_in(code, name)]
        names += [*keys, *URL_VARIABLES, "FAIRTRIAL_PATIENCE", "FAIRTRIAL_RETRIES", TRUST_VARIABLE]
        variables = {name: self._variables[name] for name in names if name in self._variables}
        plan = self._present.stored
        self._join = messages.Join(self._project, plan, [cell.first for cell in cells], variables, keys)
        self._boxed = any(map(needs_sandbox, cells))
        try:
            self._ray = await asyncio.wait_for(call(_connect), CONNECT_SECONDS)
        except TimeoutError:
            raise UsageError(f"The Ray cluster at {_address()} does not answer. Check RAY_ADDRESS.") from None
        await self._recruit()
        while self._workers and not all(worker.slots for worker in self._workers.values()):
            await self._change()
        if not self._workers:
            why = next(iter(self._refusals.values()), "The cluster has no node with a CPU.")
            raise UsageError(f"No Ray worker can run this plan. {why}")
        self._spawn(self._watch_nodes())

    @contextmanager
    def following_setup(self, cells: Sequence[Cell]) -> Iterator[None]:
        _ = self._project
        before, state = os.environ.copy(), ProcessState(self._modules_of_agents(cells))
        yield
        if changed := state.changed_settings() or self._foreign_settings(cells):
            raise UsageError(
                f"An experiment's setup set {listed(changed)} in this process, and Ray's workers have their own. "
                "Set an environment variable or pass flags instead, or run without --executor ray."
            )
        names = {name for name, _ in before.items() ^ os.environ.items()}
        self._set_up = messages.SetUp({name: os.environ.get(name) for name in names}, packed(self._plan))
        self._tell_all(self._set_up)

    def _foreign_settings(self, cells: Sequence[Cell]) -> list[str]:
        """What a setup in another process has set cannot be seen, so this is all that it may have."""
        code, names = self._present.code, set()
        for cell in (cell for cell in cells if code.of(cell).in_process and isinstance(cell.setup, Foreign)):
            assert cell.experiment
            defined_in, _ = code.modules.place_of(getattr(cell.agent, "fn", None))
            for path, name in code.reach(cell.setup).bindings:
                if code.files.name_of(path) != cell.experiment.file or defined_in == cell.experiment.file:
                    names.add(name)
        return sorted(names)

    def _modules_of_agents(self, cells: Sequence[Cell]) -> list[ModuleType]:
        """Not the experiment's own file, where a setup keeps things for its teardown, unless the agent is there."""
        code, names = self._present.code, set()
        for cell in (cell for cell in cells if code.of(cell).in_process):
            defined_in, _ = code.modules.place_of(getattr(cell.agent, "fn", None))
            names |= {defined_in, cell.evaluation.file, *code.of(cell).agents_modules}
        return [module for name, module in code.modules.objects.items() if name in names]

    def start(self, job: Job, run_id: str, sink: Sink) -> None:
        async def run() -> None:
            try:
                finished = await self._run(job, run_id)
            except Exception as error:
                sink.lose(job, error)
            else:
                sink.finish(job, lambda: finished)

        self._sink = sink
        self._spawn(run())

    async def _run(self, job: Job, run_id: str) -> Finished:
        for _ in range(MOST_TRIES):
            if (worker := await self._free_worker()) is None:
                break
            done: asyncio.Future[Finished | None] = self._loop.create_future()
            worker.jobs[job.number] = job, done
            worker.outbox.put_nowait(messages.Start(job.number, run_id))
            if finished := await done:
                return finished
        attempt = Attempt.empty(f"{run_id}/{job.number}", job.case_key, job.n, "cancelled")
        if not self._cancelled:
            why = f"{MOST_TRIES} workers died while they ran it." if worker else "The cluster has no worker left."
            attempt.outcome, attempt.error = "infra error", Problem("worker", why)
        return Finished(attempt, {}, stops_run=worker is None)

    def cancel(self) -> None:
        self._cancelled = True
        self._loop.call_soon_threadsafe(self._tell_all, messages.Cancel())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        closing = (asyncio.wait_for(worker.actor.close.remote(), 15) for worker in self._workers.values())
        await asyncio.gather(*closing, return_exceptions=True)
        if self._ray:
            await call(self._ray.shutdown)

    def _tell_all(self, message: messages.Message) -> None:
        for worker in self._workers.values():
            worker.outbox.put_nowait(message)
        self._changed.set()

    async def _change(self) -> None:
        self._changed.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), 1)

    async def _free_worker(self) -> _Worker | None:
        last_seen = time.monotonic()
        while not self._cancelled and time.monotonic() - last_seen < WAIT_FOR_WORKERS:
            ready = [worker for worker in self._workers.values() if worker.slots]
            worker = min(ready, key=lambda each: len(each.jobs) / each.slots, default=None)
            if worker and (self._plan.concurrency or len(worker.jobs) < worker.slots):
                return worker
            last_seen = time.monotonic() if self._workers else last_seen
            await self._change()
        return None

    def _spawn(self, work: Any) -> asyncio.Task[None]:
        task: asyncio.Task[None] = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _watch_nodes(self) -> None:
        while True:
            await asyncio.sleep(2)
            await self._recruit()

    async def _recruit(self) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        for node in await call(self._ray.nodes):
            name, cpus = node["NodeID"], int(node["Resources"].get("CPU", 0))
            if node["Alive"] and cpus and name not in self._workers and name not in self._refusals:
                there = NodeAffinitySchedulingStrategy(name, soft=False)
                actor = self._ray.remote(Relay).options(num_cpus=0, max_concurrency=3, scheduling_strategy=there)
                self._workers[name] = _Worker(actor.remote(), cpus)
                if self._set_up:
                    self._workers[name].outbox.put_nowait(self._set_up)
                self._spawn(self._serve(name, self._workers[name]))

    async def _serve(self, name: str, worker: _Worker) -> None:
        async def send() -> None:
            with suppress(self._ray.exceptions.RayError):
                await worker.actor.send.remote(messages.framed(self._join))
                while True:
                    await worker.actor.send.remote(messages.framed(await worker.outbox.get()))

        sending, buffer, why = self._spawn(send()), bytearray(), "Its process ended. Is fairtrial installed there?"
        try:
            while data := await worker.actor.receive.remote():
                buffer += data
                for message in messages.take_messages(buffer):
                    self._hear(worker, message)
        except (self._ray.exceptions.RayError, UsageError) as error:
            why = one_line(str(error), 1000)
        sending.cancel()
        del self._workers[name]
        if not worker.slots:
            self._refusals[name] = why
        self._note(f"lost the worker on node {name[:8]}" + ("" if worker.slots else f": {why}"))
        for _, done in worker.jobs.values():
            done.set_result(None)
        self._changed.set()
        with suppress(self._ray.exceptions.RayError):
            await worker.actor.close.remote()

    def _hear(self, worker: _Worker, message: messages.Message) -> None:
        match message:
            case messages.Ready(sandboxes, problem):
                if problem:
                    raise UsageError(problem)
                worker.slots = min(worker.cpus, sandboxes) if self._boxed else max(USUAL, worker.cpus)
                self._changed.set()
            case messages.Emitted(number, event) if self._sink:
                # A call may be metered after its attempt is done.
                job = worker.jobs[number][0] if number in worker.jobs else self._plan.job(number)
                self._sink.emit(job, event)
                if isinstance(event, Metered) and not self._sink.may_spend():
                    self._tell_all(messages.StopSpending())
            case messages.Done(finished, sightings):
                for sighting in sightings:
                    self._present.watch.note(*sighting)
                worker.jobs.pop(finished.attempt.number)[1].set_result(finished)
                self._changed.set()


def _address() -> str:
    return os.environ.get("RAY_ADDRESS") or "auto"


def _connect() -> Any:
    """In a thread, where Ray leaves our signal handlers alone."""
    # Under `uv run`, Ray would upload the whole folder, .env files included.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    try:
        import ray
    except ImportError:
        raise UsageError("--executor ray needs Ray. Install fairtrial with its `ray` extra.") from None
    try:
        ray.init(address=_address(), log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"No Ray cluster was found: {one_line(str(error), 300)} Set RAY_ADDRESS.") from None
    return ray
