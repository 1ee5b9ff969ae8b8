"""Shows what `check` found."""

from collections.abc import Iterator

from fairtrial.commands.checking.findings import Checked
from fairtrial.core.text import one_line
from fairtrial.reporting.blocks import attempt_lines, indented
from fairtrial.reporting.styles import Line, Styled, dim, word
from fairtrial.reporting.terminal import Terminal

_MOST_SHOWN = 10
_STATUS = {0: "passed", 1: "failed", 3: "error"}


def report(terminal: Terminal, checked: list[Checked], strict: bool, is_finished: bool) -> int:
    """Returns the exit code."""
    outcomes = [each.outcome(strict) for each in checked]
    code = 0
    if "fail" in outcomes:
        code = 1
    elif "infra error" in outcomes or not is_finished:
        code = 3
    if terminal.settings.ui == "json":
        entries = [
            {
                "id": each.id,
                "name": each.name,
                "at": each.at,
                "outcome": outcome,
                "findings": each.findings,
                "cheatsTried": each.cheats_tried,
            }
            for each, outcome in zip(checked, outcomes, strict=True)
        ]
        terminal.document({"schemaVersion": 1, "status": _STATUS[code], "evaluations": entries})
    lines: list[Line] = []
    for each, outcome in zip(checked, outcomes, strict=True):
        lines.append([word(outcome, 17), Styled(each.name, "bold"), dim(f"  {each.at}" if each.findings else "")])
        lines += _details(each, terminal.settings.verbose)
    tally = [f"{outcomes.count(name)} {name}" for name in ("fail", "infra error", "pass") if name in outcomes]
    if unnoticed := sum(finding.kind == "unnoticed file" for each in checked for finding in each.findings):
        tally.append(f"{unnoticed} unnoticed")
    terminal.show_results([*lines, "", " · ".join(tally)])
    return code


def _details(checked: Checked, verbose: bool) -> Iterator[Line]:
    # A cheat that passes is never among those that are left off.
    findings = sorted(checked.findings, key=lambda finding: finding.cheat is None)
    shown = findings if verbose else findings[:_MOST_SHOWN]
    for finding in shown:
        yield f"  {one_line(finding.text, 500)}"
        if finding.cure:
            yield [dim(f"    {finding.cure}")]
        if finding.attempt:
            yield from indented(attempt_lines(finding.attempt, verbose), "    ")
    if len(findings) > len(shown):
        yield [dim(f"  +{len(findings) - len(shown)} more (-v)")]
    if checked.cheats_tried:
        yield [dim(f"  cheats tried: {', '.join(checked.cheats_tried)}")]
