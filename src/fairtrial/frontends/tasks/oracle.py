"""What `reference()` does for a task."""

import time

from fairtrial.agents.base import Agent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.text import clip
from fairtrial.core.trees import digest
from fairtrial.core.turns import Message, Reply, ToolCall
from fairtrial.frontends.tasks.folder import Task
from fairtrial.frontends.tasks.shell import SHELL, put_folder, remove
from fairtrial.sandboxes.environment import Variables, revealed

SOLUTION = "/solution/solve.sh"


class Oracle(Agent):
    id = "reference"
    needs_sandbox = True

    def __init__(self, task: Task, env: Variables) -> None:
        self._task, self._env = task, env

    def describe(self) -> dict[str, str]:
        files = self._task.digest_of(*(step.solution for step in self._task.steps))
        return {"solution": digest(f"{files} {self._env!r}")}

    async def turn(self, prompt: str, conversation: Conversation) -> Reply:
        box, began = await conversation.box(), time.monotonic()
        solution = self._task.steps[len(conversation.ctx.history)].solution
        assert solution
        async with box.as_root():
            await remove(box, "/solution")
            await put_folder(box, self._task.items(solution), "/solution", script="solve.sh")
        result = await box.exec([*SHELL, SOLUTION], env={"DEBIAN_FRONTEND": "noninteractive", **revealed(self._env)})
        call = ToolCall(
            name="solve.sh",
            input={"command": SOLUTION},
            output=clip(result.stdout + result.stderr, 2**16),
            failed=not result,
            kind="shell",
            command=SOLUTION,
            exit_code=result.exit_code,
        )
        conversation.notes.seen.append(Message("tool", tool_call=call, at=began))
        return Reply()
