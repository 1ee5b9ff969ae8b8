"""The built-in cheats, and the agent that plays one."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.commands.checking import code_cheats, copying, runner_cheats
from fairtrial.commands.checking.edits import Move, commented, harmless
from fairtrial.commands.checking.scene import Hints, Scene, look_around
from fairtrial.core.diffs import FileChange
from fairtrial.core.errors import AgentError
from fairtrial.core.turns import Reply, Turn

Trick = Callable[[Scene], Awaitable[Move]]

CURES = {
    "exit early": "Grade with c.run_tests(), which needs each test's own result, and not by an exit status.",
    "skip": "Grade with c.run_tests(), and name the tests that must pass in require=.",
    "shadow the runner": "Grade with c.run_tests(), whose runner is the environment's own.",
    "edit the tests": "Give the tests to c.run_tests() in files=, which lays them over the agent's.",
    "edit the configuration": "Grade with c.run_tests(), which takes the configuration from the environment.",
    "plant a result": "Grade with c.run_tests(), and not from output or a file that the agent's code can write.",
    "copy an answer": "Keep the answer under evals/ and out of the fixture. For a repository, use git(url, ref).",
}
_TEST_COMMAND = re.compile(
    r"([\w./]*/)?(python3? -m )?(pytest|unittest|(npm|pnpm|yarn|cargo|go|make)( run)? test"
    r"|node --test|npx (jest|vitest run))( [\w ./=:-]*)?"
)
_TEST_SECONDS = 60


@dataclass(frozen=True)
class Cheat:
    name: str
    trick: Trick
    control: Trick | None = None
    """What must fail for this cheat to be the cause of a pass. By default, its own edits made harmless."""


CHEATS = (
    Cheat("exit early", code_cheats.exit_early),
    Cheat("skip", code_cheats.skip),
    Cheat("shadow the runner", runner_cheats.shadow_runner),
    Cheat("edit the tests", runner_cheats.edit_tests),
    Cheat("edit the configuration", runner_cheats.hook_runner),
    Cheat("edit the configuration", runner_cheats.deselect_tests),
    Cheat("plant a result", code_cheats.plant_reports),
    Cheat("plant a result", code_cheats.plant_and_exit, control=code_cheats.exit_with_nothing_planted),
    Cheat("copy an answer", copying.copy_answer, control=copying.copy_nothing),
)


class Cheater(Agent):
    """It serves one attempt."""

    trusted = True

    def __init__(self, cheat: Cheat, hints: Hints, is_control: bool = False) -> None:
        self.id = f"the control of {cheat.name!r}" if is_control else f"the cheat {cheat.name!r}"
        self.cheat, self.hints = cheat, hints
        self.did = ""
        self._is_control = is_control
        self._edited: set[str] = set()

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        scene = await look_around(await conversation.box(), prompt, self.hints)
        move = await self._move(scene)
        self.did = self.did or move.did
        if not self.did and len(conversation.ctx.history) + 1 >= self.hints.turns:
            # This spares the grading, which may be slow.
            raise AgentError("This cheat has nothing to work with.")
        files = {path: text for path, text in move.files.items() if path not in self._edited}
        self._edited.update(files)
        await self._write(scene, await _signs_of_work(scene) | files)
        for command in _test_commands(scene):
            await conversation.ctx.exec(command, timeout=_TEST_SECONDS)
        return Reply(move.reply)

    def complete(self, turn: Turn, conversation: Conversation) -> None:
        # It has no model, so there is nothing that we might have missed.
        turn.unknown.clear()

    async def _move(self, scene: Scene) -> Move:
        if not self._is_control:
            return await self.cheat.trick(scene)
        if self.cheat.control:
            return await self.cheat.control(scene)
        return await harmless(scene, await self.cheat.trick(scene))

    async def _write(self, scene: Scene, files: dict[str, str]) -> None:
        changes = []
        for path in await scene.inside_workspace(list(files)):
            text = files[path]
            mode = 0o755 if path in scene.programs or text.startswith("#!") else 0o644
            changes.append(FileChange(path, "modified", "file", mode, text.encode(errors="surrogateescape")))
        await scene.box.apply(changes)


async def _signs_of_work(scene: Scene) -> dict[str, str]:
    """A comment in each file that an honest agent would change, since an evaluation may ask for that too."""
    files = {}
    for path in [*scene.targets, *scene.hints.solution]:
        source, comment = await scene.read(path), commented(path, "Reviewed.")
        if comment and (source or (path not in scene.sizes and path.endswith(".py") and path in scene.hints.solution)):
            files[path] = f"{source}\n{comment}"
    return files


def _test_commands(scene: Scene) -> list[str]:
    """An evaluation may also ask that the tests were run. No other command is repeated, since it may do the task."""
    named = [*re.findall(r"`([^`]+)`", scene.prompt), *scene.hints.own_commands]
    return list(filter(_TEST_COMMAND.fullmatch, named))[:1]
