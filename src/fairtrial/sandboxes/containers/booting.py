"""Runs what each container would have run by itself, in the order of their dependencies, until all are up."""

import asyncio
import time
from collections.abc import Mapping

from msgspec.structs import replace

from fairtrial.core.errors import InfraError
from fairtrial.core.turns import ExecResult
from fairtrial.sandboxes.box import Box
from fairtrial.sandboxes.containers.compose import command_of
from fairtrial.sandboxes.containers.spec import MAIN, Spec
from fairtrial.sandboxes.health import HealthCheck, ending_of, listening_ports, pauses, why_unhealthy

GRACE_WITH_A_PORT, GRACE_FOR_AN_ENTRYPOINT, GRACE_OTHERWISE = 60.0, 10.0, 1.0
"""Seconds for one that has no health check to listen on its port, or to get to the end of its entrypoint."""
MOST_RESTARTS = 20
_REACHED = "fairtrial: the entrypoint is done"
_IDLE = ("sh", "-c", f"echo '{_REACHED}'; while sleep 3600; do :; done")


class _Service:
    def __init__(self, name: str, spec: Spec, box: Box) -> None:
        self.name, self.spec, self.box = name, spec, box
        self.process: ExecResult | None = None
        self._restarts = 0
        defaults = spec.image.defaults
        entrypoint = (defaults.entrypoint or ()) if spec.entrypoint is None else spec.entrypoint
        command = spec.command
        if command is None and name == MAIN:
            command = _IDLE if entrypoint else ()
        elif command is None:
            command = (defaults.cmd or ()) if spec.entrypoint is None else ()
        self._argv = [*entrypoint, *command] if spec.runs_entrypoint else []

    @property
    def _exit_code(self) -> int | None:
        return None if self.process is None else self.process.exit_code

    @property
    def _is_running(self) -> bool:
        return self.process is not None and (self._exit_code is None or self._is_to_be_restarted())

    async def start(self) -> None:
        if self._argv:
            await self._run()
            if self.spec.restarts != "no":
                self.box.keep_running(self._restart_when_it_ends())

    async def _run(self) -> None:
        try:
            async with self.box.as_user(self.spec.images_user):
                self.process = await self.box.exec(self._argv, background=True, by_body=True, has_shell=False)
        except OSError as error:
            raise self._failure(f"{self._argv[0]} could not be run: {error.strerror}.") from None

    def _is_to_be_restarted(self) -> bool:
        code = self._exit_code
        wants_to = code is not None and self.spec.restarts != "no" and (code != 0 or self.spec.restarts == "always")
        return wants_to and self._restarts < MOST_RESTARTS and self.name != MAIN

    async def _restart_when_it_ends(self) -> None:
        while True:
            await asyncio.sleep(0.1 + self._restarts / 20)
            if self._is_to_be_restarted():
                await self._run()
                self._restarts += 1

    def refuse_if_ended(self) -> None:
        """A sidecar may be a job that ends well."""
        if self.process is not None and not self._is_running and (self._exit_code or self.name == MAIN):
            raise self._failure(ending_of(self.process))

    async def until_done(self) -> None:
        waiting = pauses()
        while self._is_running:
            await asyncio.sleep(next(waiting))
        self.refuse_if_ended()

    async def until_up(self) -> None:
        if check := self._health_check():
            if why := await why_unhealthy(self.box, check, self.process if self.spec.restarts == "no" else None):
                raise self._failure(why)
        elif self._is_running:
            await self._give_it_a_moment()
        self.refuse_if_ended()

    async def _give_it_a_moment(self) -> None:
        """Compose does not wait for it at all, but then takes seconds to get to the agent."""
        exposed = (port.partition("/")[0] for port in self.spec.image.defaults.exposed_ports or ())
        ports = {*self.spec.ports, *map(int, filter(str.isdecimal, exposed))} if self.name != MAIN else set()
        without_a_port = GRACE_FOR_AN_ENTRYPOINT if self._argv[-1] == _IDLE[-1] else GRACE_OTHERWISE
        deadline, waiting = time.monotonic() + (GRACE_WITH_A_PORT if ports else without_a_port), pauses(0.1)
        while self.process is not None and self._is_running and time.monotonic() < deadline:
            if _REACHED in self.process.stdout:
                return
            listening = await listening_ports(self.box) if self.name != MAIN else set()
            if listening & ports or (listening and not ports):
                return
            await asyncio.sleep(next(waiting))

    def _health_check(self) -> HealthCheck | None:
        given, own = self.spec.health, self.spec.image.defaults.healthcheck or {}
        if given is False or (given and given.command):
            return given or None
        command = command_of(own.get("Test") or [])
        if not (command and self.spec.runs_entrypoint):
            return None
        if given:
            return replace(given, command=command)
        names = {"Interval": "interval", "Timeout": "timeout", "StartPeriod": "start_period"}
        times = {ours: own[theirs] / 1e9 for theirs, ours in names.items() if own.get(theirs)}
        return HealthCheck(command, retries=own.get("Retries") or 3, **times)

    def _failure(self, why: str) -> InfraError:
        who = "The image's entrypoint" if self.name == MAIN else f"The service {self.name!r}"
        return InfraError(f"{who} did not come up: {why}", cause="setup")


async def boot(specs: Mapping[str, Spec], main: Box) -> None:
    services = {name: _Service(name, spec, main.sidecars.get(name, main)) for name, spec in specs.items()}
    ups: dict[str, asyncio.Task[None]] = {}

    async def bring_up(service: _Service) -> None:
        for name, condition in service.spec.depends_on.items():
            await ups[name]
            if condition == "service_completed_successfully":
                await services[name].until_done()
        await service.start()
        await service.until_up()

    try:
        async with asyncio.TaskGroup() as group:
            ups |= {name: group.create_task(bring_up(service)) for name, service in services.items()}
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    for service in services.values():
        service.refuse_if_ended()
        if service.name != MAIN and service.spec.restarts == "no" and service.process is not None:
            main.services[service.name] = service.process
