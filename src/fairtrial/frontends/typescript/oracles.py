"""A regex or a schema that is in Node. A matcher is first run to collect its questions, and again with the answers.

So the engine never waits for Node, and a regex that runs for hours uses up only its own attempt's time.
"""

from typing import Any, Literal

from fairtrial.authoring.foreign_checks import ForeignRegex, ForeignSchema, Span
from fairtrial.core.values import described

Question = tuple[Literal["search", "spans", "problem"], int, Any]


class Questions:
    def __init__(self) -> None:
        self.open: dict[object, Question] = {}
        self._answers: dict[object, Any] = {}

    def answer_to(self, question: Question) -> Any:
        """None until it is known."""
        what, asked, value = question
        key = (what, asked, value if what != "problem" else described(value))
        if key not in self._answers:
            self.open[key] = question
        return self._answers.get(key)

    def take(self, answers: list[Any]) -> None:
        """To those that are open, in their order."""
        self._answers |= zip(self.open, answers, strict=True)
        self.open = {}


class Regex(ForeignRegex):
    def __init__(self, questions: Questions, id: int, source: str, flags: str) -> None:
        self._questions, self._id, self._flags = questions, id, flags
        self.pattern = "" if source == "(?:)" else source

    def search(self, text: str) -> Span | None:
        return next((Span(*span) for span in self._questions.answer_to(("search", self._id, str(text))) or ()), None)

    def spans(self, text: str) -> list[Span]:
        return [Span(*span) for span in self._questions.answer_to(("spans", self._id, str(text))) or ()]

    def __repr__(self) -> str:
        return f"/{self.pattern}/{self._flags}"


class Schema(ForeignSchema):
    def __init__(self, questions: Questions, id: int) -> None:
        self._questions, self._id = questions, id

    def problem(self, data: object) -> str | None:
        problem: str | None = self._questions.answer_to(("problem", self._id, data))
        return problem
