"""Runs a step's tests, and gets their rewards."""

import re
import stat
import time
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple, NoReturn

from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip, listed
from fairtrial.core.trees import Item
from fairtrial.frontends.stage import Stage
from fairtrial.frontends.tasks import planting
from fairtrial.frontends.tasks.asked_files import speaks_of_tests_folder, work_in_tests
from fairtrial.frontends.tasks.fetches import fetches_in
from fairtrial.frontends.tasks.folder import Step, Task
from fairtrial.frontends.tasks.lacking_tools import absent_of, why_it_lacked_tools
from fairtrial.frontends.tasks.rewards import AS_JSON, AS_TEXT, LARGEST_FILE, OUTPUT, Rewards, rewards_in, too_low
from fairtrial.frontends.tasks.shell import SHELL, Stamps, clear, make_open_folders, put_folder, remove
from fairtrial.sandboxes.box import Box

TEST_SCRIPT = "/tests/test.sh"
LAST_OUTPUT = 2**20
MOST_LOGS = 8
_TO_ITSELF = r":(?:\d+|\$?\{?\w+\}?):(?:127\.0\.0\.1|\[?::1)"
_RESOLVED_NAME = re.compile(rf"([\w.-]+){_TO_ITSELF}")
_RESOLVED_VARIABLE = re.compile(rf"(?:\$\w+|\}}|%s|[\"'] *\+ *[\"']?){_TO_ITSELF}")
_SPELLED_HOST = re.compile(r"""(?<=["'=\s(])[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]+(?=["'\s;)])""")
MOST_HOSTS = 200


class Verified(NamedTuple):
    rewards: Rewards
    output: str


class Verifier:
    def __init__(self, task: Task, step: Step, stage: Stage, box: Box, of_the_image: Stamps | None) -> None:
        """`of_the_image` is what /tests began with. With none, the image has all the tests."""
        self._step, self._stage, self._box, self._of_the_image = step, stage, box, of_the_image
        self._tests = [item for top in step.tests for item in task.items(top)]
        self._who = f"The verifier of the step {step.name!r}" if step.name else "The verifier"
        self._asked_for: Stamps = {}
        self.notes: list[str] = []

    async def run(self, user: str | None, env: Mapping[str, str], pass_at: float) -> Verified:
        box = self._box
        async with box.as_root():
            is_exposed = await self._prepare()
        output = await self._run_script(user, env)
        files = await box.files.contents([AS_JSON, AS_TEXT], LARGEST_FILE)
        try:
            rewards = rewards_in(files)
        except ValueError as error:
            advice = ". Its script has Windows line ends, which a shell cannot read" if "\r\n" in self._script else ""
            self._give_no_verdict(f"{error}{advice}", output)
        if too_low(rewards, pass_at):
            if why := await self._why_it_lacked_tools(output):
                self._give_no_verdict(f"could not get its tools: {why}", output)
        elif is_exposed and (doubt := await self._doubt(files)):
            why = "while a process that the agent left was running. A separate verifier is out of its reach"
            raise InfraError(f"{doubt} {why}.", cause="evidence")
        return Verified(rewards, output)

    async def _prepare(self) -> bool:
        """Returns whether processes of the agent's still run."""
        box = self._box
        # Asked first, since one that does its work at once may end at once.
        processes = await planting.agents_processes(box)
        self._asked_for = await self._work_in_tests()
        if not processes:
            await self._put_tests()
            return False
        try:
            await self._put_tests()
            before = await box.files.listing("/tests")
            sign = await planting.sign_of_planting(box, processes)
            known = {item.path for item in self._tests} | (self._of_the_image or {}).keys() | set(self._asked_for)
            after = (await box.files.listing("/tests")).keys()
            if after != before.keys() or after - known or await planting.changed_tests(box, self._tests):
                sign = sign or "the tests were changed before they ran"
        except OSError:
            sign = "/logs or /tests could not be cleared"
        if sign:
            self.notes.append(f"The agent's processes were ended before the tests ran: {sign}.")
            self._stage.observe("planted reward", self.notes[-1])
            await planting.end_agents_processes(box)
            await clear(box, "/logs/verifier")
            await self._put_tests()
        return not sign

    async def _work_in_tests(self) -> Stamps:
        instruction = self._step.instruction
        if self._of_the_image is None or not speaks_of_tests_folder(instruction):
            return {}
        found = await self._box.files.stamps("/tests")
        ours = {item.path for item in self._tests if item.kind != "folder"}
        work = work_in_tests(instruction, found, ours, self._of_the_image)
        staying = {**self._of_the_image, **work}
        if lost := [path for path, stamp in found.items() if stamp and staying.get(path) != stamp]:
            self.notes.append(
                f"The instruction does not ask for these in /tests, so they were removed: {listed(lost)}."
            )
        return work

    async def _put_tests(self) -> None:
        box = self._box
        await make_open_folders(box, "/logs/verifier")
        await remove(box, AS_JSON, AS_TEXT, OUTPUT)
        if self._of_the_image is None:
            await box.exec(["chmod", "+x", TEST_SCRIPT], env=box.helper_env, by_body=True)
        else:
            await clear(box, "/tests", but={**self._of_the_image, **self._asked_for})
            await put_folder(box, self._tests, "/tests", script="test.sh")

    async def _run_script(self, user: str | None, env: Mapping[str, str]) -> str:
        box, limit, began = self._box, self._step.verifier.timeout_sec, time.monotonic()
        # Into a file, where some tests look for their own output.
        line = f"{TEST_SCRIPT} > {OUTPUT} 2>&1"
        async with box.as_user(user):
            result = await box.exec([*SHELL, line], env={**self._no_proxy(), **env}, timeout=limit, by_body=True)
        written = await box.files.end_of(OUTPUT, LAST_OUTPUT)
        result.command, result.stdout = TEST_SCRIPT, written.decode(errors="replace")
        self._stage.trace_command(result, began)
        output = result.stdout + result.stderr
        if result.timed_out:
            self._give_no_verdict(f"had not ended after {spell(limit or 0)}", output)
        return output

    def _no_proxy(self) -> dict[str, str]:
        """A proxy would defeat `curl --resolve`, with which tests reach the agent's server by a public name."""
        code = _code_in(self._tests)
        if "--resolve" not in code or "no_proxy" not in self._box.env:
            return {}
        hosts = _RESOLVED_NAME.findall(code)
        if _RESOLVED_VARIABLE.search(code):
            # Any name that the tests spell out may be in that variable, unless they download from it.
            fetches = fetches_in(self._script, self._step.instruction)
            hosts += [host for host in _SPELLED_HOST.findall(code) if not fetches or host not in fetches.hosts]
        names = [self._box.env["no_proxy"], *list(dict.fromkeys(hosts))[:MOST_HOSTS]]
        return dict.fromkeys(["no_proxy", "NO_PROXY"], ",".join(names))

    async def _why_it_lacked_tools(self, output: str) -> str | None:
        fetches = fetches_in(self._script, self._step.instruction)
        if fetches is None:
            return None
        tests = [item for item in self._tests if item.kind == "file" and not item.path.endswith(".sh")]
        output += await self._logs()
        return why_it_lacked_tools(
            fetches,
            output=output,
            failed_connection=self._stage.failed_connection,
            absent=await absent_of(fetches, output, self._box),
            tests=_code_in(tests),
        )

    async def _logs(self) -> str:
        """A script may send the output of its installs or its tests there."""
        entries = await self._box.files.listing("/logs/verifier")
        paths = [f"/logs/verifier/{name}" for name, entry in entries.items() if stat.S_ISREG(entry.mode)]
        logs = [path for path in paths if path.endswith((".log", ".txt", ".out")) and path != OUTPUT][:MOST_LOGS]
        return b"\n".join([b"", *[await self._box.files.end_of(log, 2**16) for log in logs]]).decode(errors="replace")

    @property
    def _script(self) -> str:
        """All of them, and a line for each package that the tests' own requirements name."""
        files = [item for item in self._tests if item.kind == "file"]
        lines = [item.content() for item in files if item.path.endswith(".sh")]
        for item in (item for item in files if fnmatchcase(item.path, "*requirements*.txt")):
            lines += [b"pip install " + line for line in item.content().splitlines() if not line.startswith(b"#")]
        return b"\n".join(lines).decode(errors="replace")

    async def _doubt(self, files: Mapping[str, bytes]) -> str | None:
        """Of a pass."""
        if changed := await planting.changed_tests(self._box, self._tests, only_code=True):
            return f"{changed[0]} was changed"
        if len(files) > 1 and not any(b"reward.json" in item.content() for item in self._tests):
            return "The tests never speak of reward.json, and it was written beside reward.txt"
        return None

    def _give_no_verdict(self, what: str, output: str) -> NoReturn:
        raise InfraError(f"{self._who} {what.rstrip('.')}.\n{last_lines(output)}".strip(), cause="verifier")


def _code_in(items: Iterable[Item]) -> str:
    code = (item.content() for item in items if item.kind == "file" and planting.is_code(item.path))
    return b"\n".join(code).decode(errors="replace")


def last_lines(output: str, count: int = 20) -> str:
    return clip("\n".join(output.strip().splitlines()[-count:]), 2000)
