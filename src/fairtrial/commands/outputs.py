"""Gives finished runs to every output that was asked for."""

import os
from pathlib import Path

import msgspec

from fairtrial.commands.session import Session
from fairtrial.core.errors import RunError, UsageError
from fairtrial.core.turns import Usage
from fairtrial.planning.plan import Plan
from fairtrial.reporting.blocks import result_lines
from fairtrial.reporting.markdown import summary
from fairtrial.results.shapes import Results, RunResult

# GitHub refuses a job summary of more than 1 MiB.
JOB_SUMMARY_LIMIT = 900_000


class Outputs(msgspec.Struct, frozen=True):
    junit: Path | None = None

    def check(self) -> None:
        """Before anything is paid for."""
        if self.junit:
            nearest = next(up for up in (self.junit, *self.junit.absolute().parents) if os.path.exists(up))
            if nearest.is_dir() == (nearest == self.junit) or not os.access(nearest, os.W_OK):
                raise UsageError(f"--junit cannot write {self.junit}.")

    def deliver(self, session: Session, runs: list[RunResult]) -> int:
        """Returns the exit code."""
        results = Results.of(runs)
        if session.terminal.settings.ui == "json":
            session.terminal.document(results)
        try:
            if self.junit:
                from fairtrial.reporting.junit import junit

                self.junit.parent.mkdir(parents=True, exist_ok=True)
                self.junit.write_bytes(junit(results))
        except OSError as error:
            if not results.exit_code:
                raise RunError(f"{self.junit} cannot be written: {error.strerror}.") from None
            session.terminal.write([f"error: {self.junit} cannot be written: {error.strerror}."], "stderr")
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with open(path, "a", encoding="utf-8") as file:
                    file.write(_within_limit("\n".join(map(summary, runs))))
            except OSError as error:
                session.terminal.write([f"warning: the job summary cannot be written: {error.strerror}."], "stderr")
        return results.exit_code


def _within_limit(text: str) -> str:
    """Cut at the end. A cut in the middle could open a code block, and turn an agent's text into markup."""
    data = text.encode()
    return text if len(data) <= JOB_SUMMARY_LIMIT else data[:JOB_SUMMARY_LIMIT].decode(errors="ignore") + "…\n"


def show_result(session: Session, plan: Plan, result: RunResult) -> None:
    terminal = session.terminal
    has_analysis = plan.config.analysis is not None or plan.request.kind == "app"
    terminal.show_results(result_lines(result, terminal.settings.verbose, has_analysis))
    if terminal.settings.ui == "json":
        terminal.write([*(f"error: {each}" for each in result.errors), *filter(None, [result.note])], "stderr")
    if hint := _resume_hint(session, plan, result):
        terminal.write([hint], "stdout")


def _resume_hint(session: Session, plan: Plan, result: RunResult) -> str | None:
    command = f"{session.command} --resume {result.id}"
    if result.kind == "regrade" or (result.stopped_by == "finished" and not result.counts.infra_error):
        return None
    if result.stopped_by == "finished":
        return f"Retry the infra errors with: {command}"
    limits, spent = plan.limits, result.usage + result.judge_usage
    if limits.usd and spent and spent.usd is None:
        # No dollar budget would let it go on.
        command += f" --max-tokens {_tokens_for_the_rest(result, spent)}"
    elif result.stopped_by == "budget":
        owed = result.counts.total - result.counts.counted
        larger = {
            "--max-attempts": limits.attempts and limits.attempts < owed and owed,
            "--max-usd": limits.usd and f"{2 * max(limits.usd, spent.usd or 0):.3g}",
            "--max-tokens": limits.tokens and 2 * max(limits.tokens, spent.total_tokens),
            "--max-duration": limits.seconds and f"{2 * max(limits.seconds, result.seconds):.0f}s",
        }
        command += "".join(f" {flag} {value}" for flag, value in larger.items() if value)
    return f"Resume with: {command}"


def _tokens_for_the_rest(result: RunResult, spent: Usage) -> int:
    """Twice what the whole run would take at its rate so far."""
    return 2 * spent.total_tokens * result.counts.total // max(1, result.counts.counted)
