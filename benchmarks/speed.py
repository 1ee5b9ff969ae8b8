"""fairtrial against its targets, and against inspect-ai, pydantic-evals, promptfoo and Harbor on the same work.

Run it with scripts/benchmark. Names on the command line choose some of the benchmarks.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from diffs import diff, edits, turns
from limited import limited
from measuring import BIN, CACHE, HERE, Command, Row, install_peers, medians, peer_bin, project
from task_folders import task_folders
from typescript import typescript
from viewer import viewer

FAIRTRIAL = BIN / "fairtrial"


def peer(name: str, folder: Path, env: dict[str, object], *arguments: str) -> Command:
    script = HERE / "workloads" / ("with_inspect.py" if name == "inspect-ai" else "with_pydantic_evals.py")
    return Command([peer_bin(name) / "python", script, *arguments], folder, env)


def trivial(scratch: Path) -> Iterator[Row]:
    folder, env = project(scratch, "trivial"), {"COUNT": 10_000, "SLEEP": 0, "AT_ONCE": 8}
    small, large = (Command([FAIRTRIAL, "run"], folder, env | {"COUNT": count}) for count in (10_000, 100_000))
    ours, theirs, more = medians(small, peer("pydantic-evals", folder, env), large, rounds=5)
    yield (
        "10,000 trivial attempts",
        f"{ours.wall:.2f} s; pydantic-evals {theirs.wall:.2f} s",
        ours.wall / theirs.wall,
        0.2,
    )
    yield (
        "  their memory, of 120 MiB",
        f"{ours.mebibytes:.0f} MiB; pydantic-evals {theirs.mebibytes:.0f} MiB",
        ours.mebibytes / 120,
        1,
    )
    yield "100,000, against 10,000", f"{more.wall:.2f} s", more.wall / ours.wall, 12
    yield "  their memory, of 300 MiB", f"{more.mebibytes:.0f} MiB", more.mebibytes / 300, 1


def sandboxed(scratch: Path) -> Iterator[Row]:
    folder, env = project(scratch, "sandboxed"), {"COUNT": 200, "AT_ONCE": 8}
    (folder / "evals/fixture").mkdir()
    (folder / "evals/fixture/input.txt").write_text("hello")
    run = Command([FAIRTRIAL, "run", "--concurrency", 8], folder, env)
    ours, theirs = medians(run, peer("inspect-ai", folder, env, "sandboxed"))
    yield (
        "200 sandboxed attempts",
        f"{ours.wall:.2f} s; inspect-ai, local {theirs.wall:.2f} s",
        ours.wall / theirs.wall,
        0.3,
    )


def concurrent(scratch: Path) -> Iterator[Row]:
    folder, env = project(scratch, "trivial"), {"COUNT": 1000, "SLEEP": 1, "AT_ONCE": 200}
    run = Command([FAIRTRIAL, "run", "--concurrency", 200], folder, env)
    ours, inspect, evals = medians(run, peer("inspect-ai", folder, env), peer("pydantic-evals", folder, env))
    figures = f"{ours.wall:.2f} s; inspect-ai {inspect.wall:.2f} s, pydantic-evals {evals.wall:.2f} s"
    yield "1,000 of one second, 200 at once, of 5 s", figures, ours.wall / 5, 1.1


def startup(scratch: Path) -> Iterator[Row]:
    folder, inspect = project(scratch), peer_bin("inspect-ai") / "inspect"
    ours, theirs = medians(Command([FAIRTRIAL, "--help"], folder), Command([inspect, "--help"], folder), rounds=7)
    yield "--help", f"{ours.wall:.2f} s; inspect-ai {theirs.wall:.2f} s", ours.wall / theirs.wall, 0.1
    (folder / "tasks").mkdir()
    for n in range(1000):
        (folder / f"evals/e{n}.eval.py").write_text(
            "from fairtrial import evaluate, expect\nfrom fairtrial.agents import noop\n\n"
            f"@evaluate('e{n}', agent=noop())\nasync def body(c):\n    expect(await c.send('x')).to_contain('x')\n"
        )
        (folder / f"tasks/e{n}.py").write_text(
            "from inspect_ai import Task, task\nfrom inspect_ai.dataset import Sample\n\n"
            f"@task\ndef e{n}():\n    return Task(dataset=[Sample(input='x', target='x')])\n"
        )
    plan, listing = Command([FAIRTRIAL, "run", "--dry"], folder), Command([inspect, "list", "tasks", "tasks"], folder)
    ours, theirs = medians(plan, listing, rounds=7)
    yield (
        "a plan of 1,000 eval files",
        f"{ours.wall:.2f} s; inspect-ai {theirs.wall:.2f} s",
        ours.wall / theirs.wall,
        1 / 3,
    )


def workspace(scratch: Path) -> Iterator[Row]:
    empty, large = project(scratch, "workspace"), project(scratch, "workspace")
    for n in range(30_000):
        (large / f"evals/fixture/{n // 100}").mkdir(parents=True, exist_ok=True)
        (large / f"evals/fixture/{n // 100}/{n}.txt").write_text(f"file {n}\n")
    run = [FAIRTRIAL, "run", "--concurrency", 1]
    commands = [Command(run, folder, {"COUNT": count}) for folder in (empty, large) for count in (1, 201)]
    commands[2].run()
    one, many, large_one, large_many = medians(*commands)
    # The difference leaves out what a run pays once, such as hashing the 30,000 files.
    small_each, large_each = (many.wall - one.wall) / 200, (large_many.wall - large_one.wall) / 200
    figures = (
        f"{large_each * 1000:.0f} ms; empty {small_each * 1000:.0f} ms; once a run {large_one.wall - one.wall:.2f} s"
    )
    yield "an attempt among 30,000 files", figures, large_each / small_each, 3


def claude(scratch: Path) -> Iterator[Row]:
    from support.model import Model

    [program] = CACHE.glob("cache/agents/claude-code-*/node_modules/@anthropic-ai/claude-code-linux-*/claude")
    turn = f"{program} -p --model claude-sonnet-5 --output-format stream-json --verbose --allowedTools Bash"
    once = f"cd $(mktemp -d -p {scratch}); echo Write a file. | HOME=$PWD {turn} && test -e new.txt"
    bare = f"for n in $(seq 20); do {once} || exit 1; done"
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1, "DISABLE_AUTOUPDATER": 1}
    with closing(Model()) as model:
        model.script = [("Bash", {"command": "echo hello > new.txt"}), "done"]
        run = Command([FAIRTRIAL, "run", "--concurrency", 1], project(scratch, "claude"), model.env)
        ours, theirs = medians(run, Command(["sh", "-c", bare], scratch, model.env | quiet), rounds=11)
    yield (
        "20 Claude Code attempts",
        f"{ours.wall:.2f} s; the bare CLI {theirs.wall:.2f} s",
        ours.wall / theirs.wall,
        1.15,
    )


def record(scratch: Path) -> Iterator[Row]:
    from support.model import Model

    folder = project(scratch, "record")
    with closing(Model()) as model:
        # Real source code, a new piece in each call, so that compression gains no more than it would in real use.
        pieces = [("Bash", {"command": f"tail -c +{2000 * n + 1} source.txt | head -c 2000"}) for n in range(99)]
        model.script = [*pieces, "done"]
        Command([FAIRTRIAL, "run"], folder, model.env).run()
        assert model.answered == 100
        last = int(model.requests[-1].headers["content-length"])
    stored = sum(file.stat().st_size for file in (folder / ".fairtrial/runs").rglob("*") if file.is_file())
    figures = f"{stored / 1000:.0f} kB; its last request {last / 1000:.0f} kB"
    yield "the record of a 100-call Claude Code attempt", figures, stored / last, 2


def stored(scratch: Path) -> Iterator[Row]:
    folders, env = [project(scratch, "trivial") for _ in range(2)], {"COUNT": 20, "SLEEP": 0}
    for folder, count in zip(folders, (10, 1000), strict=True):
        (folder / "experiments").mkdir()
        (folder / "experiments/e.py").write_text("from fairtrial import Experiment\nexperiment = Experiment()\n")
        Command([FAIRTRIAL, "exp", "e"], folder, env).run()
        [first] = (folder / ".fairtrial/runs").iterdir()
        for n in range(count - 1):
            copy = shutil.copytree(first, first.with_name(f"20000101T000000Z-{n:04x}"))
            for file in copy.iterdir():
                file.write_text(file.read_text().replace(first.name, copy.name))
        Command([FAIRTRIAL, "history"], folder, fresh=False).run()
    for words in (["show"], ["exp", "e", "--dry"]):
        few, many = medians(*(Command([FAIRTRIAL, *words], folder, env, fresh=False) for folder in folders), rounds=7)
        yield (
            f"`{' '.join(words)}`, 1,000 runs against 10",
            f"{many.wall:.2f} s; {few.wall:.2f} s",
            many.wall / few.wall,
            2,
        )


def looks(scratch: Path) -> Iterator[Row]:
    folder = project(scratch, "arms")
    sequential, fixed = medians(*(Command([FAIRTRIAL, "run"], folder, {"RUNS": runs}) for runs in ("decide", "fixed")))
    figures = f"{sequential.wall:.2f} s; {fixed.wall:.2f} s"
    yield "`until_decided(max=100)` on 100 cases, against `runs=100`", figures, sequential.wall / fixed.wall, 1.3


def paired(scratch: Path) -> Iterator[Row]:
    script = [sys.executable, HERE / "workloads" / "paired_test.py"]
    few, many = medians(*(Command([*script, count], scratch, fresh=False) for count in (30_000, 300_000)))
    figures = f"{many.wall:.2f} s; {few.wall:.2f} s"
    yield "a paired test on 300,000 cases, against 30,000", figures, many.wall / few.wall, 12


def reading(scratch: Path) -> Iterator[Row]:
    folder = project(scratch, "trivial")
    for _ in range(2):
        Command([FAIRTRIAL, "run"], folder, {"COUNT": 100_000, "SLEEP": 0}, fresh=False).run()
    for words in (["show", "--json"], ["compare"]):
        figures = Command([FAIRTRIAL, *words], folder, fresh=False).run()
        megabytes = figures.mebibytes * 2**20 / 1e6
        work = f"`{' '.join(words)}` on 100,000 attempts: memory, of 300 MB"
        yield work, f"{megabytes:.0f} MB, in {figures.wall:.2f} s", megabytes / 300, 1


BENCHMARKS = {
    each.__name__: each
    for each in (
        trivial,
        typescript,
        sandboxed,
        task_folders,
        concurrent,
        startup,
        workspace,
        diff,
        edits,
        turns,
        claude,
        record,
        limited,
        stored,
        looks,
        paired,
        reading,
        viewer,
    )
}


def main(names: list[str]) -> int:
    from support.image import debian_archive

    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        if "--offline" not in names:
            install_peers()
            debian_archive()
            env = os.environ | {"FAIRTRIAL_CACHE_DIR": str(CACHE / "cache")}
            subprocess.run([FAIRTRIAL, "-C", project(Path(scratch), "claude"), "prepare"], env=env, check=True)
            # It installs the loader of TypeScript.
            in_typescript = [FAIRTRIAL, "-C", project(Path(scratch), "trivial", "ts"), "prepare"]
            subprocess.run(in_typescript, env=env | {"COUNT": "1"}, check=True)
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", HERE.parent / "src", sys.prefix + "/lib"],
                stdout=subprocess.DEVNULL,
            )
            # The measuring itself has only loopback, so no tool can report anything anywhere.
            alone = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
            again = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, __file__, "--offline", *names]
            return subprocess.run([*alone, *again]).returncode
        print("| Work | Measured | Ratio | Target |\n|---|---|---|---|")
        missed = False
        for name in names[1:] or BENCHMARKS:
            for work, figures, ratio, most in BENCHMARKS[name](Path(scratch)):
                digits, verdict = 3 if most < 0.1 else 2, "" if ratio <= most else " MISSED"
                print(f"| {work} | {figures} | {ratio:.{digits}f} | {most:.3g}{verdict} |", flush=True)
                missed |= ratio > most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
