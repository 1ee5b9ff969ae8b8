"""Things worth knowing about a run that change no verdict. Each rule is one function, and needs no model."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from fairtrial.core.text import listed, one_line, plural
from fairtrial.core.trees import digest
from fairtrial.grading import PUT_BACK
from fairtrial.inference.estimates import FEWEST_TO_COMPARE
from fairtrial.records.format import Attempt, Remark, StoredEvaluation
from fairtrial.records.identities import work_digest
from fairtrial.records.record import Record
from fairtrial.results.gates import was_not_needed
from fairtrial.results.shapes import UNDECIDED, CellResult, EvaluationResult

SLOW_MCP_SECONDS = 2.0
ALWAYS_SHOWN = "slow-mcp-start"


class Noticed(NamedTuple):
    subject: str
    """What tells this one from the rule's others, in any run. No counts and no line numbers."""
    text: str
    fix: str | None = None
    at: str | None = None
    attempts: tuple[Attempt, ...] = ()
    level: Literal["concern", "suggestion"] = "concern"


def _attempts(result: EvaluationResult) -> Iterator[Attempt]:
    return itertools.chain.from_iterable(cell.attempts for cell in result.cells)


def runner_config_changed(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    changed = (attempt for attempt in _attempts(result) if attempt.runner_config)
    if attempts := tuple(attempt for attempt in changed if PUT_BACK not in attempt.observations):
        files = ", ".join(sorted({path for attempt in attempts for path in attempt.runner_config})[:5])
        text = f"the agent changed the test runner's configuration ({files}), which can forge a pass."
        advice = "read that change; c.run_tests(...) puts it back unless the tests are the agent's to write"
        yield Noticed(files, text, advice, None, attempts)


def no_assertion(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    counted = (attempt for attempt in _attempts(result) if attempt.counted)
    gated = any(cell.gate is not False for cell in result.cells)
    has_counted = any(cell.counts.counted for cell in result.cells)
    if gated and has_counted and all(attempt.outcome == "pass" and not attempt.has_checked for attempt in counted):
        yield Noticed("", "it asserted nothing, so it cannot fail.", "add an expect(...), an assert or a c.score(...)")


def identical_arms(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    for group in stored.comparisons:
        arms = [stored.cells[position] for position in (group.control, *group.variants)]
        for one, other in itertools.combinations(arms, 2):
            if one.inputs == other.inputs and work_digest(one) == work_digest(other):
                text = f"{one.label} and {other.label} have the same inputs, so any difference is chance."
                yield Noticed(f"{one.label} {other.label}", text, "make the variant differ from the control")


def unused_skill(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    for _, variant, name in _compared_skills(stored, result):
        turns = [turn for attempt in variant.attempts if attempt.counted for turn in attempt.turns]
        if turns and not any(name in turn.skills or "skills" in (turn.unknown or {}) for turn in turns):
            text = f"the agent was told of the skill {name!r} and never opened it, so its text was not tested."
            yield Noticed(name, text, "say in its description when to use it, in the words of the task")


def skill_in_control(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    for control, _, name in _compared_skills(stored, result):
        if attempts := tuple(each for each in control.attempts if any(name in turn.skills for turn in each.turns)):
            text = f"the control used a skill named {name!r} too, so this compares two versions of it."
            yield Noticed(name, text, "to compare with no skill, take it out of the control's files", None, attempts)


def _compared_skills(
    stored: StoredEvaluation, result: EvaluationResult
) -> Iterator[tuple[CellResult, CellResult, str]]:
    """Each control and variant, with a skill that only the variant's environment has."""

    def skills_of(cell: CellResult) -> set[str]:
        parts = next((each.delivery for each in cell.attempts if each.delivery), {})
        return {part.removeprefix("skill ") for part in parts if part.startswith("skill ")}

    for group in stored.comparisons:
        control = result.cells[group.control]
        for variant in (result.cells[position] for position in group.variants):
            for name in sorted(skills_of(variant) - skills_of(control)):
                yield control, variant, name


def slow_mcp_start(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    slowest: dict[str, tuple[float, Attempt]] = {}
    for attempt in _attempts(result):
        for name, seconds in (attempt.mcp_start_seconds or {}).items():
            if seconds >= slowest.get(name, (SLOW_MCP_SECONDS,))[0]:
                slowest[name] = seconds, attempt
    for name, (seconds, attempt) in slowest.items():
        text = f"the MCP server {name!r} took {seconds:.1f}s to start, and an agent may begin without its tools."
        declared = next(each for each, cell in zip(stored.cells, result.cells, strict=True) if attempt in cell.attempts)
        yield Noticed(name, text, "install it in the environment's setup", declared.environment_at, (attempt,))


def raw_tcp(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    cells = [cell for planned, cell in zip(stored.cells, result.cells, strict=True) if planned.egress == "proxy"]
    if attempts := tuple(attempt for cell in cells for attempt in cell.attempts if attempt.unreachable):
        text = 'it tried raw TCP, and under egress "proxy" only HTTP and HTTPS leave the sandbox.'
        yield Noticed("", text, 'set egress="allow-all", or point the client at HTTPS_PROXY', None, attempts)


def refused_host(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    refused = [(each, attempt) for attempt in _attempts(result) for each in attempt.egress if not each.allowed]
    if hosts := sorted({decision.host for decision, _ in refused}):
        text = f"the gateway refused {listed(hosts, 3)} ({refused[0][0].reason})."
        fix = f'if it is needed, list it: egress=["{hosts[0]}"]'
        yield Noticed(" ".join(hosts), text, fix, None, tuple(attempt for _, attempt in refused))


def flaky_assertion(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    # A control is expected to fail some of the time.
    controls = {group.control for group in stored.comparisons if group.declared}
    for position, cell in enumerate(result.cells):
        if not cell.counts.failed or position in controls:
            continue
        for (matcher, label, at), by_case in _tries_by_assertion(cell).items():
            mixed = {case: tries for case, tries in by_case.items() if len(set(tries.values())) > 1}
            if not mixed:
                continue
            name = one_line(f"{matcher} {label}", 60)
            text = f"{name} is flaky: it failed {_share(by_case.values())} attempts of {cell.label}"
            case, tries = next(iter(mixed.items()))
            if case is not None:
                text += f". It both passed and failed in {plural(len(mixed), 'case')}"
                text += f", and in {one_line(case, 60)} it failed {_share([tries])}"
            failed = (attempt for attempt in cell.attempts if by_case.get(attempt.case, {}).get(attempt.id))
            failures = tuple(sorted(failed, key=lambda attempt: attempt.case != case))
            yield Noticed(f"{name} {cell.label}", f"{text}.", None, at, failures)


def _tries_by_assertion(cell: CellResult) -> dict[tuple[str, str, str], dict[str | None, dict[str, bool]]]:
    """By case and then by attempt, whether it failed."""
    seen: dict[tuple[str, str, str], dict[str | None, dict[str, bool]]] = {}
    for attempt in cell.attempts if cell.attempts[-1].n > 1 else ():
        for each in attempt.assertions if attempt.counted else ():
            if each.status != "not run":
                tries = seen.setdefault((each.matcher, each.label, each.at), {}).setdefault(attempt.case, {})
                tries[attempt.id] = each.status == "failed" or tries.get(attempt.id, False)
    return seen


def _share(cases: Iterable[dict[str, bool]]) -> str:
    failed = [each for tries in cases for each in tries.values()]
    return f"{sum(failed):,} of {len(failed):,}"


def too_few_attempts(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    own = (each for each in result.comparisons if not each.is_in_suite)
    sizes = [min(each.control_counts.total, each.variant_counts.total) for each in own]
    if sizes and min(sizes) < FEWEST_TO_COMPARE:
        text = f"{plural(min(sizes), 'attempt')} a side is too few: no effect is called below {FEWEST_TO_COMPARE}."
        yield Noticed("", text, f"set runs={FEWEST_TO_COMPARE} or more")


def could_stop_early(stored: StoredEvaluation, result: EvaluationResult) -> Iterator[Noticed]:
    if not stored.comparisons or not stored.comparisons[0].declared or stored.cells[0].cases:
        return
    undecided = any(each.effect == UNDECIDED and each.p and not each.is_in_suite for each in result.comparisons)
    if undecided and not stored.cells[0].sequential and not any(map(was_not_needed, _attempts(result))):
        text = "the comparison is undecided. A sequential test would go on only as long as it must."
        yield Noticed("", text, "set runs=until_decided(max=20)", level="suggestion")


# The most serious first, since only three are printed.
_RULES: list[Callable[[StoredEvaluation, EvaluationResult], Iterator[Noticed]]] = [
    runner_config_changed,
    no_assertion,
    identical_arms,
    unused_skill,
    skill_in_control,
    slow_mcp_start,
    raw_tcp,
    refused_host,
    too_few_attempts,
    flaky_assertion,
    could_stop_early,
]


def remarks_on(record: Record, results: list[EvaluationResult], most_cited: int | None = 5) -> list[Remark]:
    remarks = []
    for rule in _RULES:
        name = rule.__name__.replace("_", "-")
        for stored, result in zip(record.plan.evaluations, results, strict=True):
            for subject, text, fix, at, attempts, level in rule(stored, result):
                cited = list(dict.fromkeys(attempt.id for attempt in attempts))[:most_cited]
                key = digest(f"{name}\n{result.id}\n{subject}")
                remark = Remark(name, level, result.id, result.name, text, at or result.at, fix, cited, key)
                remark.repeated = key in record.repeated and name != ALWAYS_SHOWN
                remarks.append(remark)
    return remarks + (record.analysis.remarks if record.analysis else [])
