"""The report: one page that holds its own data, style and script, and may load nothing."""

import base64
import hashlib
import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from fairtrial.agents.transcripts import call_heading
from fairtrial.core.text import clip, printable
from fairtrial.records.artifacts import load_text, load_turns
from fairtrial.records.format import Attempt
from fairtrial.records.record import Record
from fairtrial.reporting import words
from fairtrial.results.index import read_index
from fairtrial.results.shapes import Comparison, RunResult

HISTORY_RUNS = 20
TEXT_LIMIT = 20_000
"""Of one message or tool output."""
DIFF_LIMIT = 200_000
DETAILS_LIMIT = 64 * 2**20
"""Of all transcripts and diffs. Passes are the first to be left with only their brief form."""
_PAGE = Path(__file__).with_name("page")


def page(record: Record, result: RunResult) -> str:
    comparisons = [
        _comparison(each.name, one)
        for each in result.evaluations
        for one in each.comparisons
        if not one.is_left_to_its_suite
    ]
    lines = {
        each.id: {cell.label: [*words.score_lines(cell), words.reruns_text(cell)] for cell in each.cells}
        for each in result.evaluations
    }
    notes = [["not checked", words.unchecked_text(gate)] for gate in result.unchecked_gates]
    notes += [["not compared", words.omission_text(omission)] for omission in result.omissions]
    data = {
        "run": result,
        "tally": words.tally(result),
        "stopped": words.stop_text(result),
        "comparisons": [_comparison(words.scope_text(one), one) for one in result.comparisons] + comparisons,
        "notes": notes,
        "cellLines": [[name, list(cells.items())] for name, cells in lines.items()],
        "details": _details(record, result),
        "history": read_index(record.root, lambda index: _history(record, index), write=False),
    }
    # No "<" is left in the data, so nothing in it can end its element.
    encoded = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    style, script = (
        (_PAGE / "style.css").read_text("utf-8"),
        "".join((_PAGE / name).read_text("utf-8") for name in ("parts.js", "attempts.js", "overview.js")),
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (_PAGE / "page.html").read_text("utf-8").format(style=style, script=script, hash=script_hash, data=encoded)


def _comparison(name: str, each: Comparison) -> dict[str, Any]:
    control, variant = words.sides_text(each)
    notes = [f"{variant}, against {control}", *words.comparison_notes(each), *words.metrics_to_show(each)]
    movers = [words.mover_text(mover, each.on) for mover in each.movers]
    shown = {"effect": each.effect, "lift": each.lift, "interval": each.interval, "text": words.lift_text(each)}
    return {"name": name, "arms": words.arms_text(each), "notes": notes, "movers": movers, "on": each.on, **shown}


def _details(record: Record, result: RunResult) -> dict[str, Any]:
    attempts = [each for evaluation in result.evaluations for cell in evaluation.cells for each in cell.attempts]
    details, room = {}, DETAILS_LIMIT
    for attempt in sorted((each for each in attempts if each.artifacts), key=lambda each: each.outcome == "pass"):
        if room > 0 and (detail := _detail(record, attempt)):
            details[attempt.id] = encoded = msgspec.Raw(msgspec.json.encode(detail))
            room -= len(encoded)
    return details


def _detail(record: Record, attempt: Attempt) -> dict[str, Any] | None:
    def shown(text: str) -> str:
        return printable(clip(text, TEXT_LIMIT))

    try:
        turns = load_turns(record.root, attempt)
    except (OSError, msgspec.DecodeError):
        return None
    messages: list[dict[str, Any]] = []
    for turn in turns:
        messages.append({"role": "user", "text": shown(turn.prompt)})
        for message in turn.transcript:
            entry: dict[str, Any] = {"role": message.role, "text": shown(message.text)}
            if call := message.tool_call:
                given = call.command or msgspec.json.encode(call.input).decode()
                entry |= {
                    "name": call_heading(call),
                    "input": shown(given),
                    "text": shown(call.output),
                    "failed": call.failed,
                }
            messages.append(entry)
        for role, value in (("output", turn.output), ("interrupt", turn.interrupt)):
            messages += [] if value is None else [{"role": role, "text": shown(msgspec.json.encode(value).decode())}]
    diff, log = (printable(load_text(record.root, attempt, name, DIFF_LIMIT)) for name in ("diff.patch", "log.txt"))
    return {"messages": messages, "diff": diff, "log": log}


def _history(record: Record, index: sqlite3.Connection) -> dict[str, Any]:
    recent = "SELECT id FROM runs WHERE id <= ? AND status != 'damaged' ORDER BY id DESC LIMIT ?"
    arguments = [record.plan.id, HISTORY_RUNS]
    runs = index.execute(
        f"""SELECT id, status, passed, failed, infra_errors, seconds, usd FROM runs WHERE id IN ({recent})
            ORDER BY id""",
        arguments,
    ).fetchall()
    evaluations: dict[str, list[Any]] = {}
    for evaluation, *row in index.execute(
        f"""SELECT evaluation, run, sum(passed), sum(failed) FROM cells WHERE run IN ({recent})
            GROUP BY evaluation, run ORDER BY run""",
        arguments,
    ):
        evaluations.setdefault(evaluation, []).append(row)
    return {"runs": runs, "evaluations": list(evaluations.items())}
