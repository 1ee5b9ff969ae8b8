"""Which of the user's code the agent, the body and the judge of a cell each depend on."""

import os
import shutil
from collections.abc import Collection, Iterable
from functools import cached_property

from fairtrial.agents._function import Noop, Reference
from fairtrial.authoring.case_tables import Row
from fairtrial.core.trees import digest
from fairtrial.frontends.inputs import Reach, Slice, Wanted
from fairtrial.frontends.python.reach import is_builtin_data, reach_of
from fairtrial.judging.judge import FunctionJudge
from fairtrial.planning.fingerprints import declaring_files
from fairtrial.planning.plan import Cell, Plan
from fairtrial.records.format import StoredCode
from fairtrial.reuse.files import Files
from fairtrial.reuse.modules import Modules
from fairtrial.reuse.packages import program_digest
from fairtrial.reuse.programs import SCRIPTS, is_interpreter
from fairtrial.reuse.sharing import changeable_from, rebound_names, shared

_OF_THE_BODY = frozenset({"cases", "flags", "judge"})
_OF_THE_PROCESS = ("os", "environ", "process", "globalThis")


class Code:
    """Of a whole plan. What cells have in common is worked out once."""

    def __init__(self, plan: Plan, files: Files) -> None:
        self.plan, self.files, self.modules = plan, files, Modules(plan, files)
        self._cells: dict[Cell, CellCode] = {}
        self._reaches: dict[tuple[int, ...], Reach] = {}
        self._changeable: dict[tuple[int, ...], set[int] | None] = {}
        self._shared: dict[tuple[int, ...], str] = {}
        self._folders: dict[str, str] = {}

    def of(self, cell: Cell) -> "CellCode":
        if cell not in self._cells:
            self._cells[cell] = CellCode(cell, self)
        return self._cells[cell]

    def reach(self, *things: object) -> Reach:
        if (key := tuple(map(id, things))) not in self._reaches:
            self._reaches[key] = reach_of(things, self.plan.root)
        return self._reaches[key]

    def changeable(self, *agents: object) -> set[int] | None:
        """An agent may import any module of the application as it works."""
        if (key := tuple(map(id, agents))) not in self._changeable:
            objects = self.modules.objects
            application = [objects[name] for name in objects.keys() - self.modules.declaring if name[:6] != "evals/"]
            self._changeable[key] = changeable_from([*agents, *application])
        return self._changeable[key]

    def shared(self, reach: Reach, *agents: object) -> str:
        """The name of something in this process that both can reach, and either can change."""
        if not (reach.containers or reach.variables):
            return ""
        if (key := tuple(map(id, (reach, *agents)))) not in self._shared:
            self._shared[key] = shared(reach, self.rebound, self.changeable(*agents))
        return self._shared[key]

    @cached_property
    def bodies_that_set(self) -> list[tuple[object, str, Slice]]:
        found: list[tuple[object, str, Slice]] = []
        for evaluation in self.plan.declared:
            file, line = self.modules.place_of(evaluation.body)
            if file in self.modules.sources and (settings := self.modules.outline(file).settings_of(line)).digest:
                found.append((evaluation.body, file, settings))
        return found

    def folder_digest(self, folder: str) -> str:
        if folder not in self._folders:
            self._folders[folder] = self.files.of_folder(folder)
        return self._folders[folder]

    @cached_property
    def rebound(self) -> set[str]:
        return rebound_names(self.modules.text)


class CellCode:
    def __init__(self, cell: Cell, code: Code) -> None:
        self.cell, self._code, self._modules = cell, code, code.modules
        acting = cell.reference if isinstance(cell.agent, Reference) and cell.reference else cell.agent
        self.in_process = not acting.needs_sandbox and not isinstance(acting, Noop)
        self.is_unconfined = cell.agent.needs_sandbox and not cell.sandbox.isolated
        self.on_host = self.in_process or self.is_unconfined or cell.setup is not None
        """The agent's work may depend on anything in the process and the project."""
        self.own_files = [name for name in declaring_files(cell, code.plan.root) if name in self._modules.sources]
        self._agents = (cell.agent, cell.reference, cell.experiments_setup, cell.runs_setup)
        cases = [dict(case) if type(case) is Row else case for case in cell.cases or ()]
        self._objects = [each for each in (cases, cell.flags) if each and not is_builtin_data(each)]
        self.body = code.reach(cell.evaluation.body, *self._objects)
        self.judge_function = cell.judge.function if isinstance(cell.judge, FunctionJudge) else None
        self.judge = code.reach(self.judge_function) if self.judge_function else Reach()

    @property
    def needs_broad_snapshot(self) -> bool:
        return self.on_host or any(each.is_open or each.values for each in (self.body, self.judge))

    @cached_property
    def shared(self) -> str:
        """What the body or the judge uses, by which it may deal with the agent outside the turns and the sandbox."""
        for reach in (self.body, self.judge):
            # A judge is given all that it goes by, so its own client is no way to the agent.
            if reach.stateful and reach is self.body:
                return reach.stateful
            if self.on_host and (name := self._shared_with(reach)):
                return name
        return ""

    def _shared_with(self, reach: Reach) -> str:
        for path, name in sorted(reach.bindings):
            if self._can_reach(self._code.files.name_of(path), name):
                return name
        return self._code.shared(reach, *self._agents)

    def _can_reach(self, file: str, name: str) -> bool:
        """Whether the agent can. It may import any module of the application as it works."""
        slices = self._slices_without_body
        if file in slices:
            return name in slices[file].names
        if file not in self._modules.declaring and not file.startswith("evals/"):
            return True
        return file in self._modules_of(slices)

    def _set_by_bodies(self) -> dict[str, str]:
        """By file, what bodies put where this agent can reach it. It stays there for the other evaluations."""
        found: dict[str, set[str]] = {}
        for body, file, settings in self._code.bodies_that_set:
            reach = self._code.reach(body)
            if reach.stateful in _OF_THE_PROCESS or self._shared_with(reach):
                found.setdefault(f"what the bodies in {file} set", set()).add(settings.digest)
        return {name: digest(" ".join(sorted(each))) for name, each in found.items()}

    @cached_property
    def stored(self) -> StoredCode:
        stored = StoredCode(body=self.body.code, values=self.body.values, programs=self._programs())
        if self.body.is_open or self.body.values:
            stored.checking = _digests(self._slices(_OF_THE_BODY, with_body=True))
        if self.on_host:
            stored.agent, stored.profile = _digests(self._agent_slices), self._code.plan.request.profile
        if self.in_process:
            stored.agent |= self._set_by_bodies()
        if self.judge.code:
            stored.judge = {"code": self.judge.code, "values": self.judge.values}
            if self.judge.is_open:
                stored.judge |= _digests(self._slices({"judge"}, with_body=False))
        return stored

    @cached_property
    def agents_modules(self) -> set[str]:
        return self._modules_of(self._agent_slices)

    def _modules_of(self, slices: dict[str, Slice]) -> set[str]:
        found = {name for name in self.own_files if name not in self._modules.declaring}
        for name in list(found):
            found |= self._modules.imported_by(name)
        for name, part in slices.items():
            found |= self._modules.imported_by(name, part.imports)
        return found | self._modules.used_by_effects

    @cached_property
    def own_modules(self) -> set[str]:
        found = {name for name in self.own_files if name not in self._modules.declaring}
        return found.union(*map(self._modules.imported_by, self.own_files))

    def is_apart_from_agent(self, places: Iterable[tuple[str, int]]) -> bool:
        """Whether these lines of eval files neither make the agent nor have an effect."""
        for file, line in places:
            if file not in self._modules.declaring:
                return False
            part = self._agent_slices.get(file) or self._modules.outline(file).effects
            if any(line in lines for lines in part.lines):
                return False
        return True

    @property
    def agent_loads_cases(self) -> bool:
        return any("load_cases" in part.names for part in self._agent_slices.values())

    @cached_property
    def _agent_slices(self) -> dict[str, Slice]:
        return self._slices(self._agents_options(), with_body=True) if self.shared else self._slices_without_body

    @cached_property
    def _slices_without_body(self) -> dict[str, Slice]:
        return self._slices(self._agents_options(), with_body=False)

    def _agents_options(self) -> set[str]:
        cell, options = self.cell, {"agent", "setup", "profiles"}
        if cell.settings.compare and cell.settings.compare.option == "agent":
            options.add("compare")
        if isinstance(cell.agent, Reference):
            options.add("reference")
        if self._objects and self.in_process:
            options |= {"cases", "flags"}
        return options

    def _slices(self, options: Collection[str], with_body: bool) -> dict[str, Slice]:
        file, line = self._modules.place_of(self.cell.evaluation.body)
        slices = {}
        for name in self.own_files:
            if name in self._modules.declaring:
                wanted = Wanted(frozenset(options), line if name == file else 0, with_body)
                slices[name] = self._modules.outline(name).slice(wanted)
        return slices

    @property
    def command(self) -> list[str]:
        """Of an agent that is a program of the user's own."""
        agent = self.cell.agent
        command = agent.describe()["agent"] if agent.needs_sandbox and agent.dialect is None else ()
        return command.split() if isinstance(command, str) else list(command)

    def _programs(self) -> dict[str, str]:
        """A container brings its own, and its image's id covers them."""
        sandbox, files = self.cell.sandbox.describe(), self._code.files
        if "image" in sandbox:
            return {}
        programs = {files.name_of(folder): self._code.folder_digest(folder) for folder in sandbox.get("tools", ())}
        if words := self.command:
            for path in [shutil.which(words[0]), *filter(os.path.isabs, words[1:])]:
                is_script = path and path.endswith(SCRIPTS)
                if path and (is_script or os.access(path, os.X_OK)) and os.path.isfile(path):
                    if not is_interpreter(path):
                        programs[os.path.basename(path)] = program_digest(path, files)
        return programs


def _digests(slices: dict[str, Slice]) -> dict[str, str]:
    return {name: part.digest for name, part in slices.items() if part.digest}
