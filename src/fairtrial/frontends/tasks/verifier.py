"""Runs a step's tests, and gets their rewards."""

import time
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from fairtrial.core.durations import spell
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip
from fairtrial.core.trees import Item
from fairtrial.frontends.stage import Stage
from fairtrial.frontends.tasks import planting
from fairtrial.frontends.tasks.folder import Step, Task
from fairtrial.frontends.tasks.lacking_tools import why_it_lacked_tools
from fairtrial.frontends.tasks.rewards import AS_JSON, AS_TEXT, LARGEST_FILE, OUTPUT, Rewards, deciding, rewards_in
from fairtrial.frontends.tasks.shell import SHELL, make_open_folders, put_folder, remove
from fairtrial.sandboxes.box import Box

TEST_SCRIPT = "/tests/test.sh"
LAST_OUTPUT = 2**20


class Verified(NamedTuple):
    rewards: Rewards
    output: str


class Verifier:
    def __init__(self, task: Task, step: Step, stage: Stage, box: Box, has_tests: bool) -> None:
        """`has_tests` when they are in the image."""
        self._step, self._stage, self._box, self._has_tests = step, stage, box, has_tests
        self._tests: list[Item] = [] if has_tests else [item for top in step.tests for item in task.items(top)]
        self._who = f"The verifier of the step {step.name!r}" if step.name else "The verifier"

    async def run(self, user: str | None, env: Mapping[str, str], pass_at: float) -> Verified:
        box = self._box
        async with box.as_root():
            tests = await self._set_the_scene()
        has_company = tests is not None
        output = await self._run_script(user, env)
        files = await box.files.contents([AS_JSON, AS_TEXT], LARGEST_FILE)
        if has_company:
            files = self._without_foreign_json(files)
        try:
            rewards = rewards_in(files)
        except ValueError as error:
            self._give_no_verdict(str(error), output)
        if all(value >= pass_at for value in deciding(rewards).values()):
            await self._refuse_changed_tests(tests or {})
        elif why := why_it_lacked_tools(output, self._stage.failed_connection, self._script):
            self._give_no_verdict(f"could not get its tools: {why}", output)
        return Verified(rewards, output)

    async def _set_the_scene(self) -> planting.Stamps | None:
        """If processes of the agent's still run, it returns the state of the tests."""
        # Asked first, since one that does its work at once may end at once.
        processes = await planting.agents_processes(self._box)
        if not processes:
            await self._put_tests()
            return None
        try:
            await self._put_tests()
            stamps = await planting.stamps_of_tests(self._box)
            sign = await planting.sign_of_planting(self._box, processes, self._tests)
        except OSError:
            sign = "/logs or /tests could not be cleared"
        if not sign:
            return stamps
        self._stage.observe("planted reward", f"The agent's processes were ended before the tests ran: {sign}.")
        await planting.end_agents_processes(self._box)
        await self._put_tests()
        return None

    async def _put_tests(self) -> None:
        box = self._box
        await remove(box, "/logs/verifier", *([] if self._has_tests else ["/tests"]))
        await make_open_folders(box, "/logs/verifier")
        await put_folder(box, self._tests, "/tests", script="test.sh")
        if self._has_tests:
            await box.exec(["chmod", "+x", TEST_SCRIPT], by_body=True)

    async def _run_script(self, user: str | None, env: Mapping[str, str]) -> str:
        box, limit, began = self._box, self._step.verifier.timeout_sec, time.monotonic()
        # Into a file, where some tests look for their own output.
        line = f"{TEST_SCRIPT} > {OUTPUT} 2>&1"
        async with box.as_user(user):
            result = await box.exec([*SHELL, line], env=env, timeout=limit, by_body=True)
        written = await box.files.end_of(OUTPUT, LAST_OUTPUT)
        result.command, result.stdout = TEST_SCRIPT, written.decode(errors="replace")
        self._stage.trace_command(result, began)
        output = result.stdout + result.stderr
        if result.timed_out:
            self._give_no_verdict(f"had not ended after {spell(limit or 0)}", output)
        return output

    @property
    def _script(self) -> str:
        scripts = (item for item in self._tests if item.kind == "file" and item.path.endswith(".sh"))
        return "\n".join(item.content().decode(errors="replace") for item in scripts)

    def _without_foreign_json(self, files: dict[str, bytes]) -> dict[str, bytes]:
        """It would beat the text file, and tests that never speak of it have not written it."""
        if files.keys() == {AS_JSON, AS_TEXT} and not any(b"reward.json" in item.content() for item in self._tests):
            return {AS_TEXT: files[AS_TEXT]}
        return files

    async def _refuse_changed_tests(self, before: planting.Stamps) -> None:
        after = await planting.stamps_of_tests(self._box) if before else {}
        for path, stamp in before.items():
            if stamp and after.get(path) != stamp:
                why = "while a process that the agent left was running. A separate verifier is out of its reach"
                raise InfraError(f"/tests/{path} was changed {why}.", cause="evidence")

    def _give_no_verdict(self, what: str, output: str) -> NoReturn:
        raise InfraError(f"{self._who} {what.rstrip('.')}.\n{last_lines(output)}".strip(), cause="verifier")


def last_lines(output: str, count: int = 20) -> str:
    return clip("\n".join(output.strip().splitlines()[-count:]), 2000)
