"""The one rule for what has changed since an attempt ran. Adoption, a regrade and a resume all ask it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from fairtrial.authoring.config import Config, Experiment
from fairtrial.authoring.overlays import Overlay
from fairtrial.core import answers
from fairtrial.core.text import listed
from fairtrial.core.trees import tree_digest
from fairtrial.planning.plan import Cell
from fairtrial.records.format import Attempt, StoredCell, StoredCode
from fairtrial.records.record import Record
from fairtrial.records.sittings import Sitting, read_sitting
from fairtrial.reuse.built import inputs_as_built, is_file_as_built
from fairtrial.reuse.code import CellCode
from fairtrial.reuse.differences import Difference, Differences
from fairtrial.reuse.present import Present
from fairtrial.sandboxes.environment import Environment

Part = Literal["environment", "agent", "machine", "judge", "checking"]
"""The first three concern the agent's work, and the others only its verdict."""
_ENVIRONMENT = ("files", "setup", "rules", "skills", "MCP servers", "services")
_PARTS: dict[str, Part] = {
    **{f"environment's {name}": "environment" for name in _ENVIRONMENT},
    "env": "environment",
    "judge": "judge",
    "fairtrial version": "machine",
}
_OF_THE_MACHINE = ("python", "node", "system", "imageId")
_NO_IMAGE = Difference("perhaps the image, which is not here yet", is_sure=False)
_UNKNOWN = Difference("perhaps anything, since the record of its inputs is damaged", is_sure=False)


class Change(NamedTuple):
    what: str
    part: Part
    difference: Difference | None = None
    """None for a change that the two plans show."""

    @property
    def voids_work(self) -> bool:
        return self.part in ("environment", "agent", "machine")

    @property
    def is_of_the_machine(self) -> bool:
        """A resume or a worker may have another Python or Node. The record keeps what the run began with."""
        return self.part == "machine"


def changed_settings(now: StoredCell, old: StoredCell, in_process: bool) -> list[Change]:
    """Those that the plan alone shows."""
    changes = []
    for name in {**now.inputs, **old.inputs}:
        if name == "sandbox" or now.inputs.get(name) == old.inputs.get(name):
            continue
        # No sandboxed agent gets the flags.
        changes.append(Change(name, "checking" if name == "flags" and not in_process else _PARTS.get(name, "agent")))
    # An image's id tells its processor too.
    facts = set(_differing(now.sandbox, old.sandbox)) - {"processor"}
    if now.code and old.code:
        # Where the tools are does not matter, and what they hold is among the programs.
        facts.discard("tools")
    if "imageId" in facts and "workdir" in now.sandbox:
        # The workspace is then most likely the image's own.
        changes.append(Change("image", "environment"))
    elif facts == {"imageId"} and not now.sandbox["imageId"]:
        changes.append(Change(_NO_IMAGE.what, "checking", _NO_IMAGE))
    elif facts:
        changes.append(Change("sandbox", "machine" if facts.issubset(_OF_THE_MACHINE) else "agent"))
    return changes


def _differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return [name for name in {**one, **other} if one.get(name) != other.get(name)]


class Changes:
    def __init__(self, present: Present) -> None:
        self._present = present
        self._sittings: dict[tuple[str, int], tuple[Sitting, Differences] | None] = {}
        self._of_cells: dict[tuple[Cell, str, int, int], list[Change]] = {}
        self._given: dict[str, set[str]] = {}
        self._trees: dict[str, str] = {}

    def of_cell(self, cell: Cell, record: Record, old: StoredCell, sitting: int) -> list[Change]:
        key = (cell, record.plan.id, old.first, sitting)
        if key not in self._of_cells:
            self._of_cells[key] = list(self._in_cell(cell, record, old, sitting))
        return self._of_cells[key]

    def since(self, cell: Cell, record: Record, old: StoredCell, attempt: Attempt) -> list[Change]:
        changes = self.of_cell(cell, record, old, attempt.sitting)
        sitting = self.sitting(record, attempt.sitting) if attempt.sightings and not attempt.carried_from else None
        if sitting and sitting.count < attempt.sightings:
            changes = [*changes, _unknown(self._present.code.of(cell))]
        if attempt.worked_in:
            of_work = self.of_cell(cell, record, old, attempt.worked_in)
            changes = [*changes, *(change for change in of_work if change.voids_work)]
        cases = self._present.stored_cells[cell].cases
        if attempt.case is not None and (cases or {}).get(attempt.case) != (old.cases or {}).get(attempt.case):
            changes = [*changes, Change(f"the case {attempt.case!r}", "agent" if attempt.used_case else "checking")]
        for name, before in (attempt.used_files or {}).items():
            if self._tree_digest(name) != before:
                changes = [*changes, Change(name, "checking")]
        return changes

    def but_for_builds(self, changes: Iterable[Change], cell: Cell, record: Record, number: int) -> list[Change]:
        """Without those that the cell's own setup made in that sitting."""
        sitting = self.sitting(record, number) if cell.setup else None
        built = inputs_as_built(self._present, sitting, cell) if sitting else set()
        return [change for change in changes if change.what not in built]

    def sitting(self, record: Record, number: int) -> Sitting | None:
        found = self._compared(record, number)
        return found and found[0]

    def _compared(self, record: Record, number: int) -> tuple[Sitting, Differences] | None:
        key = (record.plan.id, number)
        if key not in self._sittings:
            sitting = read_sitting(record.folder, number)
            self._sittings[key] = (sitting, Differences(sitting, self._present)) if sitting else None
        return self._sittings[key]

    def _tree_digest(self, name: str) -> str:
        if name not in self._trees:
            self._trees[name] = ""
            with suppress(OSError):
                self._trees[name] = tree_digest(self._present.plan.root / name)
        return self._trees[name]

    def _in_cell(self, cell: Cell, record: Record, old: StoredCell, sitting: int) -> Iterator[Change]:
        now, code = self._present.stored_cells[cell], self._present.code.of(cell)
        settings = self.but_for_builds(changed_settings(now, old, code.in_process), cell, record, sitting)
        yield from settings
        if old.code is None:
            from fairtrial.reuse.format_1 import changed_files

            yield from (Change(name, "agent") for name in changed_files(record, old.sources, self._present.plan.root))
            yield Change("the format of the record", "machine")
            return
        compared = self._compared(record, sitting)
        if compared is None:
            yield _unknown(code)
        elif old.environment in compared[0].seen("edited"):
            yield Change("environment's files, as the earlier run went on", "environment")
        differences = compared[1] if compared else None
        if code.in_process and cell.agent.may_ask_for_model and now.environment != old.environment:
            yield Change("the environment's name", "agent")
        yield from (Change(name, "agent") for name in _differing(code.stored.programs, old.code.programs))
        # A file is no news when the setting that was edited in it is named.
        if not any(change.voids_work and not change.is_of_the_machine for change in settings):
            yield from _in_agents_code(code.stored, old.code)
        if code.on_host and compared:
            for each in self._for_agent(cell, code, compared[1], record):
                # One that was loaded or read before the setup had its old content then.
                if each.kind != "unread" or not is_file_as_built(self._present, compared[0], cell, each.what):
                    yield Change(each.what, "agent", each)
        yield from self._in_checking(cell, code, old.code, differences)

    def _for_agent(self, cell: Cell, code: CellCode, differences: Differences, record: Record) -> Iterator[Difference]:
        modules = self._present.code.modules
        is_unheard = differences.started_program or code.is_unconfined
        for each in differences.in_modules:
            if each.what in code.agents_modules:
                yield each
            elif each.what in modules.declaring or each.what not in modules.sources:
                if each.has_effect and each.what not in code.own_files:
                    yield each
            elif (
                each.has_effect
                or (is_unheard and not each.what.startswith("evals/"))
                or differences.may_be_imported_late(each.what)
                or each.what not in modules.imported_by_any
            ):
                yield each
        for each in differences.in_the_rest:
            if each.kind in ("checked", "judged") and not code.shared:
                continue
            loaded_at = self._present.watch.loaded_at.get(each.asked_as or each.what, ())
            if each.kind == "loaded" and code.is_apart_from_agent(loaded_at):
                continue
            if each.kind != "unread" or not self._is_declared(each.what, code, is_unheard, record):
                yield each

    def _is_declared(self, name: str, code: CellCode, is_unheard: bool, record: Record) -> bool:
        """As cases, rules, a fixture or a hidden test. It then counts through the digest of what it became."""
        if asker := self._present.watch.declared.get(name):
            return asker in self._present.code.modules.declaring and not code.agent_loads_cases
        if is_unheard and not name.startswith("evals/"):
            return False
        if record.plan.id not in self._given:
            given = {used for attempt in record.attempts.values() for used in attempt.used_files or ()}
            self._given[record.plan.id] = given | self._fixtures
        return answers.is_within(name, self._given[record.plan.id])

    @cached_property
    def _fixtures(self) -> set[str]:
        """Outside evals/, a fixture may well be the application itself."""
        files, folders = self._present.files, set()
        for environment in self._environments():
            folders |= {files.name_of(str(each)) for each in environment.skills.values()}
            sources = (files.name_of(str(each)) for each in environment.files.values() if isinstance(each, Path))
            folders |= {name for name in sources if name.startswith("evals/")}
        return folders | set(map(files.name_of, answers.graders()))

    def _environments(self) -> Iterator[Environment]:
        plan, modules = self._present.plan, self._present.code.modules
        yield from (cell.environment for cell in plan.cells)
        levels = [level for evaluation in plan.declared for level in evaluation.levels]
        for name in modules.declaring & modules.objects.keys():
            for value in vars(modules.objects[name]).values():
                if isinstance(value, Environment):
                    yield value
                elif isinstance(value, Overlay):
                    yield value.parts
                elif isinstance(value, Experiment | Config):
                    levels.append(value.options)
        for level in levels:
            yield from level.get("environment", ())

    def _in_checking(
        self, cell: Cell, code: CellCode, old: StoredCode, differences: Differences | None
    ) -> Iterator[Change]:
        now, file = code.stored, cell.evaluation.file
        if now.body != old.body:
            yield Change(file, "checking")
        if differences:
            yield from _as_changes(
                (each for each in differences.in_modules if each.what in code.own_modules), "checking"
            )
        # A value may also differ by chance, as a temporary folder does. Then nothing else has changed.
        if code.body.is_open or now.values != old.values:
            yield from (Change(name, "checking") for name in _differing(now.checking, old.checking))
            yield from _as_changes(self._for_checking(code, differences), "checking")
        if _differing(now.judge, old.judge):
            yield Change("judge", "judge")
        elif code.judge.is_open:
            others = (each for each in self._for_checking(code, differences) if not _is_for_bodies(each))
            yield from _as_changes(others, "judge")

    def _for_checking(self, code: CellCode, differences: Differences | None) -> Iterator[Difference]:
        if differences is None:
            return
        modules, declared = self._present.code.modules, self._present.watch.declared
        for each in differences.in_modules:
            is_application = each.what in modules.sources and each.what not in modules.declaring
            if is_application or (each.has_effect and each.what not in code.own_files):
                yield each
        for each in differences.in_the_rest:
            if each.kind != "unread" or each.what not in declared or code.body.values:
                yield each


def _unknown(code: CellCode) -> Change:
    return Change(_UNKNOWN.what, "agent" if code.on_host else "checking", _UNKNOWN)


def _is_for_bodies(difference: Difference) -> bool:
    """What a judge takes from a module of the evaluations is in its own digests."""
    is_of_evaluations = difference.kind in ("module", "unread", "loaded") and difference.what.startswith("evals/")
    return is_of_evaluations or difference.kind == "checked"


def _in_agents_code(now: StoredCode, old: StoredCode) -> Iterator[Change]:
    if now.profile != old.profile:
        yield Change("the profile", "agent")
    for name in _differing(now.agent, old.agent):
        yield Change(name, "agent")


def _as_changes(differences: Iterable[Difference], part: Part) -> Iterator[Change]:
    for each in differences:
        yield Change(each.what, part, each)


def named(changes: Iterable[Change], most: int = 4) -> str:
    return listed(list(dict.fromkeys(change.what for change in changes)), most)
