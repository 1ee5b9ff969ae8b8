"""What the engine asks of a body that is a task. A task has no code that we load, so most answers are plain."""

from fairtrial.authoring.declaring import Body
from fairtrial.core.callers import Place


class Tasks:
    def takes(self, body: Body, count: int) -> bool:
        return count == 1

    def uses_sandbox(self, body: Body) -> bool:
        return True

    def calls_judge(self, body: Body) -> bool:
        return False

    def description_of(self, body: Body) -> str:
        return ""

    def source_of(self, body: Body) -> str:
        return ""

    def place_of(self, function: object) -> Place | None:
        return None


TASKS = Tasks()
