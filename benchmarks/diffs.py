"""What diffs cost: for one long file, and over many turns."""

import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measuring import BIN, Command, Row, medians, project

RUN = [BIN / "fairtrial", "run"]


def with_fixture(scratch: Path, files: dict[str, str]) -> Path:
    folder = project(scratch, "edits")
    (folder / "evals/fixture").mkdir()
    for name, text in files.items():
        (folder / "evals/fixture" / name).write_text(text)
    return folder


def diff(scratch: Path) -> Iterator[Row]:
    """One `sed` changes every fifth line of a JSON file, in each of 100 turns.

    Ours is what a run takes longer than one whose `sed` writes outside the workspace, for each turn. So it includes
    finding the file, reading it from the sandbox, and storing it and its patch. Git's is a whole `git diff`.
    """
    turns = 100
    table = json.dumps([{"id": n, "on": True, "version": "v0"} for n in range(2000)], indent=1)
    folder = with_fixture(scratch, {"table.json": table})
    sed = "sed s/v[0-9][0-9]*/v$N/ table.json > /tmp/new"
    editing = Command(RUN, folder, {"TURNS": turns, "LINE": f"{sed}; cp /tmp/new table.json", "CHANGED": "table.json"})
    idle = Command(RUN, folder, {"TURNS": turns, "LINE": f"{sed}; cp /tmp/new /tmp/table.json"})

    repository = with_fixture(scratch, {"table.json": table}) / "evals/fixture"
    subprocess.run("git init -q && git add . && sed -i s/v0/v1/ table.json", shell=True, cwd=repository, check=True)
    git = Command(["sh", "-c", f"for n in $(seq {turns}); do git diff > /dev/null; done"], repository)

    with_diffs, without, gits = medians(editing, idle, git, rounds=5)
    ours, theirs = (with_diffs.wall - without.wall) / turns, gits.wall / turns
    yield "the diff of a 10,000-line file", f"{ours * 1000:.1f} ms; git diff {theirs * 1000:.1f} ms", ours / theirs, 3


def edits(scratch: Path) -> Iterator[Row]:
    """Each turn changes two lines that are far apart, in a file of random digits that compresses badly."""
    rng = random.Random(0)
    folder = with_fixture(scratch, {"data.txt": "".join(f"{rng.getrandbits(196):049x}\n" for _ in range(40_000))})
    line = 'sed -i -e "${N}s/^/x/" -e "$((40000 - N))s/^/x/" data.txt'
    figures = Command(RUN, folder, {"TURNS": 200, "LINE": line, "CHANGED": "data.txt"}).run()
    memory = figures.mebibytes * 2**20 / 1e6
    stored = sum(file.stat().st_size for file in (folder / ".fairtrial/runs").rglob("*") if file.is_file()) / 1e6
    yield "200 turns that each edit a 2 MB file: memory, of 150 MB", f"{memory:.0f} MB", memory / 150, 1
    yield "  stored, of 30 MB", f"{stored:.1f} MB", stored / 30, 1


def turns(scratch: Path) -> Iterator[Row]:
    """Whole runs of one attempt. In the sandbox, each turn adds a line to one file."""
    sandboxed = {"LINE": "echo turn $N of a long conversation >> notes.txt", "CHANGED": "notes.txt"}
    for name, env in (("in a sandbox", sandboxed), ("in process", {})):
        folder = project(scratch, "edits")
        few, many = medians(*(Command(RUN, folder, {"TURNS": count, **env}) for count in (200, 2000)), rounds=5)
        yield f"2,000 turns {name}, against 200", f"{many.wall:.2f} s; {few.wall:.2f} s", many.wall / few.wall, 12
