"""One attempt: why it ended as it did, its conversation, and its case."""

from collections.abc import Iterator
from pathlib import Path

from fairtrial.authoring.ledger import MOST_KEPT
from fairtrial.core.diffs import Diff
from fairtrial.core.errors import UsageError
from fairtrial.core.text import one_line, plural
from fairtrial.core.turns import Data
from fairtrial.records.artifacts import load_steps
from fairtrial.records.changes import CHANGES_FILE
from fairtrial.records.format import Attempt, Problem
from fairtrial.records.record import runs_folder
from fairtrial.records.stored_events import StoredTimeline, load_timeline
from fairtrial.records.traces import DAMAGE, TRACE_FILE
from fairtrial.viewer.case_table import CaseTable, data_of
from fairtrial.viewer.commands import Command, commands_for
from fairtrial.viewer.figures import Cost, cost_of
from fairtrial.viewer.library import Library
from fairtrial.viewer.open_run import Entry, OpenRun
from fairtrial.viewer.pages.attempts import AttemptRow, row_of
from fairtrial.viewer.query import Query
from fairtrial.viewer.steps import Conversation, Part, Step, json_text
from fairtrial.viewer.texts import Text, Texts

MOST_OTHERS = 12
MOST_FILES = 50
_DELIVERY = {
    "delivered": "reached the model",
    "missing": "did not reach the model",
    "unknown": "not known to have reached a model",
}
_SHOWN_AS_STEPS = ("turns.json", "transcript.txt", "log.txt", "diff.patch", CHANGES_FILE, TRACE_FILE)


class Origin(Data):
    """The attempt that this one was made from, or that tried it again."""

    text: str
    run: str
    number: str


class Other(Data):
    number: int
    outcome: str
    name: str


class AttemptPage(Data):
    run: str
    row: AttemptRow
    cell: str
    place: str
    cost: Cost
    origins: list[Origin]
    missing: list[str]
    has_diffs: bool
    seconds: float
    reasons: list[Step]
    verdicts: list[Step]
    steps: list[Step]
    case: list[Part]
    recorded: list[Part]
    files: list[Part]
    commands: list[Command]
    others: list[Other]
    """Of the same case, with those that went another way first."""


def attempt(library: Library, query: Query) -> AttemptPage:
    run = library.open(query["run"])
    return _page(run, run.entry(query.number("number")), Texts())


def whole_text(library: Library, query: Query) -> Text:
    run, texts = library.open(query["run"]), Texts()
    _page(run, run.entry(query.number("number")), texts)
    if text := texts.whole(query.number("text")):
        return text
    raise UsageError("The attempt has no such text. Reload the page.")


def _page(run: OpenRun, entry: Entry, texts: Texts) -> AttemptPage:
    root, attempt = run.record.root, entry.attempt
    has_run = entry.number in run.record.attempts and attempt.outcome != "skipped"
    timeline = load_timeline(root, attempt, run.short_traces) if has_run else StoredTimeline([], [], False, "")
    diffs = _diffs(root, attempt)
    conversation = Conversation(timeline, diffs or [], texts)
    reasons = list(_reasons(attempt, conversation, texts))
    missing = list(_missing(run, entry, timeline, diffs))
    if texts.cut_in_the_record and not missing:
        missing.append(f"The record lacks the middle of {plural(texts.cut_in_the_record, 'long text')}, marked [cut].")
    fields = run.case_fields
    if isinstance(fields, str) and attempt.case is not None:
        missing.append(fields)
    case = [] if isinstance(fields, str) else data_of(fields, entry)
    return AttemptPage(
        run=run.id,
        row=row_of(run, entry.number),
        cell=one_line(entry.cell.result.label, 500),
        place=one_line(entry.cell.evaluation.at, 500),
        cost=cost_of(attempt.usage, attempt.judge_usage),
        origins=list(_origins(run, entry)),
        seconds=attempt.seconds,
        has_diffs=diffs is not None,
        missing=missing,
        reasons=reasons,
        verdicts=_verdicts(attempt, conversation),
        steps=conversation.steps,
        case=[Part(one_line(name), "prose", texts.add(text)) for name, text in case],
        recorded=[Part(one_line(name), "prose", texts.add(text)) for name, text in _recorded(attempt)],
        files=[Part(one_line(name), "code", texts.add(text)) for name, text in _files(root, attempt)],
        commands=commands_for(run, entry),
        others=_others(run, entry),
    )


def _diffs(root: Path, attempt: Attempt) -> list[Diff] | None:
    """None when they are gone or damaged."""
    try:
        return [step.diff for step in load_steps(root, attempt) if step.by_agent]
    except (OSError, *DAMAGE):
        return None


def _reasons(attempt: Attempt, conversation: Conversation, texts: Texts) -> Iterator[Step]:
    if attempt.error:
        yield _problem_step(attempt.error, attempt.outcome, texts)
    for assertion in attempt.assertions:
        if assertion.status != "passed":
            yield conversation.assertion_step(assertion)
    if attempt.cleanup_error:
        yield _problem_step(attempt.cleanup_error, "cleanup failed", texts)


def _verdicts(attempt: Attempt, conversation: Conversation) -> list[Step]:
    """The journal has them too, but without their questions."""
    if traced := [step for step in conversation.steps if step.kind == "judge"]:
        return traced
    stored = (attempt.verdicts or {}).values()
    return [conversation.verdict_step("", verdict.passed, verdict.reason, verdict.score) for verdict in stored]


def _problem_step(problem: Problem, status: str, texts: Texts) -> Step:
    step = Step(
        "cause", one_line(problem.cause), status, "bad" if status == "fail" else "warn", one_line(problem.at or "")
    )
    step.parts.append(Part("", "prose", texts.add(problem.message)))
    if problem.trace:
        step.parts.append(Part("traceback", "code", texts.add(problem.trace)))
    return step


def _missing(run: OpenRun, entry: Entry, timeline: StoredTimeline, diffs: list[Diff] | None) -> Iterator[str]:
    if entry.number not in run.record.attempts:
        if run.is_live:
            yield "This attempt has not ended yet."
        elif run.record.damaged_lines:
            yield "The journal has no line for this attempt. It never ended, or its line is among the damaged ones."
        else:
            yield "This attempt never ended, so nothing of it was recorded."
    if timeline.note and not timeline.has_trace:
        yield timeline.note
    if sum(each.status == "passed" for each in entry.attempt.assertions) >= MOST_KEPT:
        yield f"A record keeps only the first {MOST_KEPT} assertions that pass, so there may have been more."
    if diffs is None:
        yield "The file with its changes to the workspace is gone or damaged, so no diff is shown."
    for turn, diff in enumerate(diffs or (), 1):
        if diff.incomplete:
            yield one_line(f"The diff of turn {turn} is not whole: {diff.incomplete}.", 500)
        if folders := [each.folder for each in diff.left_out if each.filling != "cache" or each.on_agents_word]:
            yield one_line(f"The diff of turn {turn} leaves out {', '.join(folders)}.", 500)
    for turn, record in enumerate(timeline.turns, 1):
        for what, why in (record.unknown or {}).items():
            yield one_line(f"Turn {turn} may lack some {what}: {why}.", 500)


def _origins(run: OpenRun, entry: Entry) -> Iterator[Origin]:
    attempt, second = entry.attempt, _second_try(run, entry)
    for text, source in (
        ("Adopted: it did not run again, and is a copy of", attempt.carried_from),
        ("Regraded: the checks ran again, on the recorded turns of", attempt.regraded_from),
        ("A second try, which no rate counts, of", attempt.rerun_of),
        ("Its second try, which no rate counts, is", second.attempt.id if second else None),
    ):
        if source:
            source_run, _, number = source.partition("/")
            yield Origin(text, source_run, number)


def _second_try(run: OpenRun, entry: Entry) -> Entry | None:
    return run.entries.get(entry.number + run.size)


def _recorded(attempt: Attempt) -> Iterator[tuple[str, str]]:
    for name, value in attempt.observations.items():
        yield name, json_text(value) or "null"
    for step in attempt.steps:
        yield f"step {step.name}", step.outcome
    for part, state in (attempt.delivery or {}).items():
        yield part, _DELIVERY[state]
    for name, seconds in (attempt.mcp_start_seconds or {}).items():
        yield f"MCP server {name}", f"started in {seconds:.1f}s"
    if attempt.doubt:
        yield "doubt", attempt.doubt


def _files(root: Path, attempt: Attempt) -> Iterator[tuple[str, str]]:
    """Those that no step shows, such as a verifier's reports."""
    if not attempt.artifacts:
        return
    # A record may come from elsewhere, and must not put another file of this machine into a page.
    runs = runs_folder(root).resolve()
    folder = root / attempt.artifacts
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and path.resolve().is_relative_to(runs)]
    names = [name for path in paths if (name := str(path.relative_to(folder))) not in _SHOWN_AS_STEPS]
    for name in names[:MOST_FILES]:
        text = (folder / name).read_text("utf-8", errors="replace")
        yield name, f"It is not text. Open {attempt.artifacts}/{name}" if "\0" in text else text
    if rest := names[MOST_FILES:]:
        yield plural(len(rest), "more file"), f"They are in {attempt.artifacts}."


def _others(run: OpenRun, entry: Entry) -> list[Other]:
    attempt = entry.attempt
    by_outcome = run.kept(_by_case_and_outcome).get((entry.cell.evaluation.id, attempt.case), {})
    others = []
    if second := _second_try(run, entry):
        others.append(Other(second.number, second.attempt.outcome, "its second try"))
    for outcome in sorted(by_outcome, key=lambda outcome: (outcome == attempt.outcome, outcome != "pass")):
        for other in by_outcome[outcome][: MOST_OTHERS // len(by_outcome)]:
            if other.number != entry.number:
                others.append(Other(other.number, outcome, one_line(f"{other.cell.agent} #{other.attempt.n}")))
    return others


def _by_case_and_outcome(run: OpenRun) -> dict[tuple[str, str | None], dict[str, list[Entry]]]:
    found: dict[tuple[str, str | None], dict[str, list[Entry]]] = {}
    for case in run.kept(CaseTable).cases:
        readable = [entry for entry in case.entries if entry.attempt.turns or entry.attempt.counted]
        by_outcome = found[case.evaluation.id, case.key] = {}
        # By try, so that every agent is among the first few.
        for entry in sorted(readable, key=lambda entry: entry.attempt.n):
            by_outcome.setdefault(entry.attempt.outcome, []).append(entry)
    return found
