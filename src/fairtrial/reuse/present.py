"""The project and the process as they are now, in the forms that a run stores."""

import time
from collections.abc import Callable
from functools import cache, cached_property
from types import FunctionType

from fairtrial.core.secrets import Secret
from fairtrial.frontends.base import sources
from fairtrial.planning.fingerprints import inputs_of, stored_plan
from fairtrial.planning.plan import Cell, Plan
from fairtrial.records.format import StoredCell
from fairtrial.records.sittings import Sighting, Snapshot
from fairtrial.reuse.code import Code
from fairtrial.reuse.files import OUTPUT
from fairtrial.reuse.memo import Memo
from fairtrial.reuse.packages import package_digests, programs_packages_digest
from fairtrial.reuse.variables import variable_digests
from fairtrial.reuse.watch import Watch
from fairtrial.sandboxes.cache import cache_folder


class Present:
    """Make it as soon as the project has loaded, before any attempt can change it."""

    def __init__(self, plan: Plan, watch: Watch) -> None:
        self.plan, self.watch, self.files = plan, watch, watch.files
        self.code = Code(plan, self.files)
        self.stored = stored_plan(plan, lambda cell: self.code.of(cell).stored)
        stored_cells = (cell for evaluation in self.stored.evaluations for cell in evaluation.cells)
        self.stored_cells: dict[Cell, StoredCell] = dict(zip(plan.cells, stored_cells, strict=True))
        self.snapshot = self._snapshot()
        self._began_ns = time.time_ns()
        self.files_at = cache(self.files.of_outside)
        """Of a place outside the project, taken once for all the sittings that it is compared with."""
        self.reported = 0
        """How many sightings are on record."""
        judges = (self.code.of(cell).judge_function for cell in plan.cells)
        watch.judges |= {judge.__code__ for judge in judges if isinstance(judge, FunctionType)}
        watch.sharing |= {cell.evaluation.id for cell in plan.cells if self.code.of(cell).shared}
        watch.loaded = watch.loaded or len(sources)
        if watch.outside and any(self.code.of(cell).on_host for cell in plan.cells):
            watch.outside.add_from_process(self.code.modules, watch.variables)
            watch.outside.add_from_project(self.snapshot.files, self.code.modules.text)
            watch.outside.fillings.follow_logs(self.snapshot.files)
        for cell in plan.cells:
            if self.code.of(cell).is_unconfined:
                watch.note_agent_on_host(self.code.of(cell).command)

    def _snapshot(self) -> Snapshot:
        root = self.plan.root
        is_broad = any(self.code.of(cell).needs_broad_snapshot for cell in self.plan.cells)
        snapshot = Snapshot(str(root), self.code.modules.stored(is_broad), is_broad, self.files.may_be_adopted)
        if is_broad:
            memo = Memo(cache_folder() / "packages.msgpack")
            snapshot.packages = package_digests(memo)
            memo.save()
            snapshot.files = self.files.of_project()
            envs = (env for cell in self.plan.cells for env in cell.env.values())
            keys = {value.variable for value in envs if isinstance(value, Secret)}
            snapshot.variables = variable_digests(self.watch.variables, keys, root)
        return snapshot

    @cached_property
    def programs_packages(self) -> str:
        return programs_packages_digest(self.files, self.snapshot.files)

    def note_images(self) -> None:
        """An image has no id until it is on this machine."""
        for cell, stored in self.stored_cells.items():
            if not stored.sandbox.get("imageId", True):
                stored.sandbox, stored.inputs = cell.sandbox.describe(), inputs_of(cell, self.plan.root)

    def report_sightings(self, write: Callable[[list[Sighting]], None]) -> None:
        """Those since the last time that `write` took them."""
        # There may be tens of thousands of files, which only Node or a program can load.
        if self.snapshot.is_broad and self.snapshot.may_be_adopted and self.watch.may_have_used_packages:
            self.watch.note("packages", "", self.programs_packages)
        if new := self.watch.since(self.reported):
            write(new)
            self.reported += len(new)

    def note_moved_files(self) -> None:
        """At the end. An edit that is undone again before the next run would otherwise go unseen."""
        if self.watch.outside:
            self.watch.outside.fillings.look()
        if self.snapshot.is_broad and self.snapshot.may_be_adopted:
            for name in self.files.touched_since(self._began_ns, str(self.plan.root)):
                is_output = self.snapshot.files.get(name, "").startswith(OUTPUT)
                if not is_output and not self.watch.has_written(name):
                    self.watch.note("moved", name)
