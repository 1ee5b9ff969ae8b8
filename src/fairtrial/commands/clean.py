"""`clean`: frees disk. Runs cost money, so they go only when that is asked for."""

import os
from pathlib import Path

from fairtrial.core.locks import try_lock
from fairtrial.core.text import plural
from fairtrial.core.trees import remove_tree
from fairtrial.records.format import Attempt
from fairtrial.records.record import entries, run_ids, runs_folder
from fairtrial.reporting.terminal import Terminal
from fairtrial.sandboxes.cache import section, sweep
from fairtrial.sandboxes.containers.engine import engine


def clean(terminal: Terminal, root: Path | None, agents: bool, keep_runs: int | None) -> int:
    sweep()
    engines = [engine(name) for name in ("docker", "podman") if not engine(name).problem]
    removed = {"leftover container": sum(each.remove_orphans() for each in engines)}
    if any(section("scratch").iterdir()):
        terminal.show(["Another run is under way, so built environments, images and agents stay."])
    else:
        removed["image"] = sum(each.remove_images() for each in engines)
        removed["built environment"] = _empty(section("environments"))
        _empty(section("typescript"))
        removed["agent"] = _empty(section("agents")) if agents else 0
    if root:
        checks = list((root / ".fairtrial" / "checks").glob("*"))
        removed["check record"] = sum(map(_remove_unless_in_use, checks))
        removed["run"] = 0 if keep_runs is None else _remove_runs(root, keep_runs)
    done = ", ".join(plural(count, name) for name, count in removed.items() if count)
    terminal.show([f"Removed {done}." if done else "There was nothing to remove."])
    return 0


def _empty(folder: Path) -> int:
    found = list(folder.iterdir())
    for each in found:
        # Out of its name first, so that half of it is never taken for a finished build.
        remove_tree(each.rename(section("scratch") / f"old-{each.name}"))
    return len(found)


def _remove_runs(root: Path, keep: int) -> int:
    """An older run stays while a kept one has attempts that it adopted or regraded from there."""
    ids = run_ids(root)
    kept = set(ids[max(0, len(ids) - keep) :])
    for run in reversed(ids):
        for entry in entries(runs_folder(root) / run) if run in kept else ():
            if isinstance(entry, Attempt) and (source := entry.carried_from or entry.regraded_from):
                kept.add(source.partition("/")[0])
    return sum(_remove_unless_in_use(runs_folder(root) / run) for run in ids if run not in kept)


def _remove_unless_in_use(folder: Path) -> bool:
    if (lock := try_lock(folder)) is None:
        return False
    remove_tree(folder)
    os.close(lock)
    return True
