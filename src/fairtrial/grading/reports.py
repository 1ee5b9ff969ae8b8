"""What one run of a test command showed."""

import posixpath
import re
from collections.abc import Callable, Iterable
from typing import Literal

import msgspec

from fairtrial.core.secrets import ESCAPES
from fairtrial.core.turns import ExecResult

Status = Literal["passed", "failed", "skipped"]
_RANK = {"skipped": 0, "passed": 1, "failed": 2}
NOT_RUN = "It did not run to its end."


class TestOutcome(msgspec.Struct):
    status: Status
    message: str = ""
    raised_in: list[str] = []
    """Of a skip: the files that were on the stack."""
    unasked: bool = False
    """Of a skip: nothing in the test's own file asks for one."""
    declared_in: str = ""
    """Where that is not the test's own file. It is `*` if the runner does not say which."""
    own_line: int = 0
    """Of an error that is no assertion and has only the test's file on its stack: the line there."""


class Objection(msgspec.Struct):
    message: str
    file: str = ""
    """The file that holds it, or nothing when the command does."""


class Run(msgspec.Struct):
    result: ExecResult
    has_report: bool = False
    is_cut_short: bool = False
    tests: dict[str, TestOutcome] = {}
    broken: dict[str, str] = {}
    """Files that could not be loaded or were cut short, with the reason."""
    own_lines: dict[str, int] = {}
    """For a broken file, as for a test."""
    problems: list[str] = []
    mistakes: list[Objection] = []
    probed_skips: dict[str, TestOutcome] = {}
    """Beside a JUnit file, which has other names and does not say where a skip came from."""
    stuck_in: list[str] = []
    runners: set[str] = set()
    deselected: set[str] = set()
    """Files with tests that the runner's settings passed over."""
    examples: dict[str, TestOutcome] = {}
    """What doctest ran, also from within a test."""
    compiled: set[str] | None = None
    """The sources that a build took in. It is looked into only where a test file gave no result."""

    @property
    def output(self) -> str:
        return ESCAPES.sub("", self.result.stdout + self.result.stderr)

    @property
    def is_whole(self) -> bool:
        return self.has_report and not (self.is_cut_short or self.broken or self.problems or self.result.timed_out)

    @property
    def names_every_test(self) -> bool:
        """Not so when a whole file was skipped."""
        return self.is_whole and bool(self.tests) and all("::" in name for name in self.tests)

    def add(self, name: str, outcome: TestOutcome) -> None:
        """A test may be reported more than once, for its parts or its phases. A failure stands."""
        if name not in self.tests or _RANK[outcome.status] > _RANK[self.tests[name].status]:
            self.tests[name] = outcome

    @property
    def is_clean(self) -> bool:
        return bool(self.result) and self.has_no_failure

    @property
    def has_no_failure(self) -> bool:
        """The command may have failed for another reason, such as too little coverage."""
        return self.is_whole and not self.named("failed")

    @property
    def with_examples(self) -> dict[str, TestOutcome]:
        return self.examples | self.tests

    def named(self, status: Status) -> list[str]:
        return [name for name, outcome in self.tests.items() if outcome.status == status]


def bare_title(name: str) -> str:
    """A test's own name, without its file, its groups and its parameters."""
    return name.partition("[")[0].rpartition("::")[2]


def file_of(name: str) -> str:
    return name.partition("::")[0]


class _Line(msgspec.Struct):
    """See the package `probes`."""

    event: str
    runner: str = ""
    file: str = ""
    files: list[str] = []
    name: str = ""
    names: list[str] = []
    status: Status = "failed"
    message: str = ""
    raised_in: list[str] = []
    unasked: bool = False
    declared_in: str = ""
    own_line: int = 0


def read_probes(result: ExecResult, reports: Iterable[bytes], source_of: Callable[[str], str | None]) -> Run:
    """`source_of` gives the file that another was compiled from, if any."""
    run = Run(result)
    for report in reports:
        _read_report(run, report, source_of)
    # These never had a test program, so no probe can tell of them.
    for package in re.findall(r"(?m)^FAIL\s+(\S+) \[(?:build|setup) failed\]", run.output):
        errors = re.findall(r"(?m)^\S+\.go:\d+:\d+: .*", run.output)
        run.broken[posixpath.basename(package)] = "\n".join(["The package does not build.", *errors[:5]])
    for message in re.findall(r"(?m)^stat .*: directory not found$", run.output):
        run.mistakes.append(Objection(message))
    for crate in re.findall(r"(?m)^error: could not compile `(\S+)`", run.output):
        errors = re.findall(r"(?m)^error.*\n *--> .*", run.output)
        run.broken[crate] = "\n".join(["The crate does not build.", *dict.fromkeys(errors[:5])])
    return run


def _name_sources(line: _Line, source_of: Callable[[str], str | None]) -> None:
    file = line.file or file_of(line.name)
    if source := source_of(file):
        line.file, line.name = line.file.replace(file, source, 1), line.name.replace(file, source, 1)
        # The copy has other lines.
        line.own_line = 0
    line.files = [source_of(each) or each for each in line.files]
    line.declared_in = source_of(line.declared_in) or line.declared_in
    if line.declared_in == source:
        line.declared_in = ""


def _read_report(run: Run, report: bytes, source_of: Callable[[str], str | None]) -> None:
    begin, has_ended, is_notes = _Line("begin", runner="The runner"), False, False
    stuck_in: list[str] = []
    planned: list[str] = []
    declared_in: dict[str, str] = {}
    decoder = msgspec.json.Decoder(_Line)
    for text in report.splitlines():
        try:
            line = decoder.decode(text)
        except (msgspec.DecodeError, UnicodeError):
            break
        _name_sources(line, source_of)
        message = ESCAPES.sub("", line.message).strip()
        match line.event:
            case "begin":
                begin = line
                run.runners.add(line.runner)
            case "deselected":
                run.deselected.update(line.files)
            case "plan":
                planned += line.names
            case "imported":
                declared_in[line.name] = line.declared_in
            case "result":
                outcome = TestOutcome(
                    status=line.status,
                    message=message,
                    raised_in=line.raised_in,
                    unasked=line.unasked,
                    declared_in=declared_in.get(line.name, line.declared_in),
                    own_line=line.own_line,
                )
                run.add(line.name, outcome)
            case "broken":
                run.broken[line.file] = message
                run.own_lines[line.file] = line.own_line
            case "problem":
                run.problems.append(message)
            case "mistake":
                run.mistakes.append(Objection(message, line.file))
            case "stuck":
                stuck_in = line.files
            case "notes":
                is_notes = True
            case "example":
                if line.status == "failed" or line.name not in run.examples:
                    run.examples[line.name] = TestOutcome(line.status)
            case "end":
                has_ended = True
    run.stuck_in += stuck_in
    if is_notes:
        return
    run.has_report = True
    for name in planned:
        run.tests.setdefault(name, TestOutcome("failed", NOT_RUN, declared_in=declared_in.get(name, "")))
    if has_ended:
        return
    run.is_cut_short = True
    if not run.result.timed_out:
        where = f" of {begin.file}" if begin.file else ""
        run.problems.append(f"{begin.runner} ended before it had finished its report{where}.")
    if begin.file and not any(file_of(name) == begin.file for name in run.tests):
        run.broken[begin.file] = "It was cut short."
