"""The `c` that an evaluation's body receives."""

import json
import math
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from fairtrial.agents.context import AgentContext, SandboxCalls, SandboxWatcher
from fairtrial.agents.transcripts import as_text
from fairtrial.authoring.ledger import current_ledger, to_be_awaited
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.measures import Better
from fairtrial.core.text import clip
from fairtrial.core.turns import Turn
from fairtrial.core.values import plain
from fairtrial.judging.judge import EXPECTED, JudgeRequest, Verdict
from fairtrial.sandboxes.environment import strings

if TYPE_CHECKING:
    from fairtrial.grading.request import TestRequest
    from fairtrial.grading.results import TestResults

T = TypeVar("T")
EVIDENCE_LIMIT = 100_000
Evidence = Literal["answer", "diff", "transcript"]


class Driver(SandboxWatcher, Protocol):
    """The running attempt, as far as a body needs it."""

    ctx: AgentContext

    def take_turn(self, given: Any, resuming: bool) -> Coroutine[Any, Any, Turn]: ...

    async def ask_judge(self, request: JudgeRequest) -> Verdict: ...

    def run_tests(self, request: "TestRequest") -> Coroutine[Any, Any, "TestResults"]: ...

    def give_no_verdict(self, error: InfraError) -> None: ...

    def observe(self, name: str, value: object) -> None: ...

    def enter_phase(self, phase: str) -> None: ...

    def start_step(self, name: str) -> None: ...

    def finish_step(self, outcome: Literal["pass", "fail", "skipped"]) -> None: ...


class Context(SandboxCalls):
    """One attempt: its agent, its sandbox and its judge."""

    _by_agent = False

    def __init__(self, driver: Driver) -> None:
        self._watcher = self._driver = driver
        self.flags: Mapping[str, Any] = driver.ctx.flags
        self.n: int = driver.ctx.n

    @property
    def turns(self) -> list[Turn]:
        return list(self._driver.ctx.history)

    def send(self, prompt: str) -> Coroutine[Any, Any, Turn]:
        """Give the agent its next turn."""
        if not isinstance(prompt, str):
            raise UsageError(f"c.send() takes text, not {type(prompt).__name__}.")
        return to_be_awaited(self._driver.take_turn(prompt, resuming=False))

    def resume(self, value: Any) -> Coroutine[Any, Any, Turn]:
        """Answer the interrupt that the last turn ended with."""
        if not self.turns or self.turns[-1].interrupt is None:
            # Not a mistake of the evaluation's: the agent was expected to ask.
            raise RuntimeError("c.resume() answers an interrupt, and the last turn did not end with one.")
        return to_be_awaited(self._driver.take_turn(value, resuming=True))

    def run_tests(
        self,
        command: str | Sequence[str],
        files: Mapping[str, str | bytes | Path] | None = None,
        require: str | Sequence[str] | None = None,
        report: str | None = None,
        timeout: float | str | None = None,
        editable: str | Sequence[str] | None = None,
    ) -> Coroutine[Any, Any, "TestResults"]:
        """Run tests on the agent's work in a fresh sandbox. Assert the result with `expect(tests).to_pass()`.

        The runner and its configuration are the environment's, and `files` are laid on top. `require` names tests
        that must pass. `report` is the JUnit file of a runner that fairtrial does not read by itself. `editable`
        names tests and settings of the environment where the agent's version is the one to run.
        """
        from fairtrial.grading.request import checked

        try:
            request = checked(command, files, require, report, timeout, editable)
        except UsageError as mistake:
            error = InfraError(f"c.run_tests() is written wrongly: {mistake}", cause="evaluation")
            self._driver.give_no_verdict(error)
            raise error from None
        return to_be_awaited(self._driver.run_tests(request))

    def judge(
        self,
        question: str,
        *,
        expected: object = None,
        criteria: Sequence[str] = (),
        show: Evidence | Sequence[Evidence] = ("answer",),
        files: Sequence[str] = (),
    ) -> Coroutine[Any, Any, Verdict]:
        """Ask the evaluation's judge. Assert the result with `expect(verdict).to_pass()`.

        With `criteria`, the question is asked once for each, and the verdict passes if all do. Its `score` is the share
        that do. `expected` is a reference answer for the judge to go by.
        """
        return to_be_awaited(self._judge(question, expected, criteria, strings("show", show), files))

    async def _judge(
        self, question: str, expected: object, criteria: Sequence[str], show: Sequence[str], files: Sequence[str]
    ) -> Verdict:
        evidence = self._evidence(show)
        for path in strings("files", files):
            text = await self.read_file(path)
            evidence[f"file {path}"] = "(missing)" if text is None else text
        if expected is not None:
            evidence[EXPECTED] = (
                expected if isinstance(expected, str) else json.dumps(plain(expected), ensure_ascii=False)
            )
        evidence = {name: clip(text, EVIDENCE_LIMIT) for name, text in evidence.items()}
        request = JudgeRequest(question, evidence, "output" in evidence and self.turns[-1].output_is_state)
        if not criteria:
            return await self._driver.ask_judge(request)
        verdicts = {
            criterion: await self._driver.ask_judge(replace(request, question=f"{question}\nCriterion: {criterion}"))
            for criterion in strings("criteria", criteria)
        }
        deciding = {criterion: each for criterion, each in verdicts.items() if not each} or verdicts
        reason = "\n".join(f"{criterion}: {each.reason}" for criterion, each in deciding.items())
        score = math.fsum(each.score for each in verdicts.values()) / len(verdicts)
        return Verdict(all(verdicts.values()), reason, question, score)

    def score(self, name: str, value: float, better: Better = "higher") -> None:
        """Measure the attempt by a number. A `gate` can hold its mean to a bar, and a `Compare` can be on it."""
        self._driver.score(name, value, better)

    def observe(self, name: str, value: object) -> None:
        """Record a value with the attempt. It changes no verdict."""
        self._driver.observe(name, value)

    def _to_be_awaited(self, call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        if ledger := current_ledger.get():
            ledger.turns = self._driver.ctx.history
        return to_be_awaited(call)

    def _evidence(self, show: Sequence[str]) -> dict[str, str]:
        for name in set(show) - {"answer", "diff", "transcript"}:
            raise UsageError(f'show takes "answer", "diff" and "transcript", not {name!r}. Files go in files=[...].')
        turns = self.turns
        evidence = {"prompt": "\n\n".join(turn.prompt for turn in turns)}
        if "answer" in show and turns:
            evidence["answer"] = turns[-1].text
            for name, value in (("output", turns[-1].output), ("interrupt", turns[-1].interrupt)):
                if value is not None:
                    evidence[name] = json.dumps(plain(value), ensure_ascii=False)
        if "diff" in show:
            evidence["diff"] = "".join(turn.diff for turn in turns)
            if gaps := [turn.diff.incomplete for turn in turns if turn.diff.incomplete]:
                evidence["diff"] = f"[This diff is incomplete: {gaps[0]}]\n{evidence['diff']}"
        if "transcript" in show:
            evidence["transcript"] = "\n\n".join(as_text(turn.prompt, turn.transcript[1:]) for turn in turns)
        return evidence
