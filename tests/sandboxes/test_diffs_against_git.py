"""On random edits, the diff names what git names, and git can apply it."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from support import needs, random_edits
from support.workspaces import configure, kinds

from fairtrial.sandboxes import hunks
from fairtrial.sandboxes.baseline import Baseline
from fairtrial.sandboxes.ignore_rules import IgnoreRules
from fairtrial.sandboxes.left_out import Sorter

SEEDS, TURNS, EDITS = range(3), 8, 7
STATUSES = {"A": "added", "D": "deleted", "M": "modified", "T": "modified"}


def git(folder, *arguments, input=None):
    env = {"PATH": os.environ["PATH"], "GIT_DIR": f"{folder}.git", "GIT_WORK_TREE": str(folder), "HOME": "/nowhere"}
    done = subprocess.run([needs.program("git"), *arguments], cwd=folder, env=env, input=input, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tree_of(folder):
    # With an index, git would trust a file's size and time.
    git(folder, "read-tree", "--empty")
    git(folder, "add", "--all")
    return git(folder, "write-tree").decode().strip()


def edit(folder, seed, count):
    subprocess.run([sys.executable, "-S", random_edits.__file__, seed, str(count)], cwd=folder, check=True)


def git_changes(folder, before, after, *options):
    return git(folder, "diff-tree", "-r", "-z", "--no-renames", *options, before, after).split(b"\0")[:-1]


@kinds("copy", "overlay", "container")
def test_the_diff_agrees_with_git(project, kind, tmp_path):
    configure(project, kind)
    start = project.root / "evals/start"
    start.mkdir(parents=True)
    edit(start, "start", 60)
    project.evals(f"""
        import json
        SCRIPT = Path({random_edits.__file__!r}).read_text()
        environment = Environment("e", files={{".": Path("start"), **PADDING}})

        @evaluate("random", environment=environment, cases=[{{"key": str(seed)}} for seed in {SEEDS}])
        async def _(c, case):
            await c.write_file("/tmp/edits.py", SCRIPT)
            for n in range({TURNS}):
                turn = await c.send(f"python3 -S /tmp/edits.py {kind}-{{case['key']}}-{{n}} {EDITS}")
                assert not turn.diff.incomplete
                changes = [(each.path, each.status, each.patch) for each in turn.diff.changes]
                note(json.dumps(changes), f"changes-{{case['key']}}")
    """)
    project.run("run", code=0)
    seen = set()
    for seed in SEEDS:
        twin = tmp_path / f"twin-{seed}"
        subprocess.run(["cp", "-a", start, twin], check=True)
        git(twin, "init", "--quiet")
        after = tree_of(twin)
        for n, line in enumerate(project.lines(f"changes-{seed}")):
            edit(twin, f"{kind}-{seed}-{n}", EDITS)
            before, after, changes = after, tree_of(twin), json.loads(line)
            patches = {path: patch for path, _, patch in changes}
            fields = git_changes(twin, before, after, "--name-status")
            expected = {
                os.fsdecode(path): STATUSES[mark.decode()] for mark, path in zip(fields[::2], fields[1::2], strict=True)
            }
            assert {path: status for path, status, _ in changes} == expected
            seen |= set(expected.values())

            # No text can give a binary file, so git's own patch stands in for those.
            for path in [path for path, patch in patches.items() if "\nBinary files " in patch]:
                only = [f":(literal){path}", f":(exclude,literal){path}/"]
                patches[path] = git(twin, "diff-tree", "-r", "-p", "--binary", before, after, "--", *only).decode()
            git(twin, "read-tree", before)
            git(twin, "apply", "--cached", "--allow-empty", input="".join(patches.values()).encode())
            assert git(twin, "write-tree").decode().strip() == after
    assert seen == {"added", "deleted", "modified"}


@pytest.mark.parametrize("most_pairs", [hunks.MOST_PAIRS, 0], ids=["shortest", "for long files"])
def test_hunks_apply_and_are_no_longer_than_gits(tmp_path, monkeypatch, most_pairs):
    monkeypatch.setattr(hunks, "MOST_PAIRS", most_pairs)
    rng, folder, patch = random.Random(1), tmp_path / "files", b""
    folder.mkdir()
    git(folder, "init", "--quiet")
    olds = [random_edits.text(rng) for _ in range(300)]
    news = [random_edits.edited(rng, old) if rng.random() < 0.8 else random_edits.text(rng) for old in olds]
    trees = []
    for contents in (olds, news):
        for n, content in enumerate(contents):
            Path(folder, str(n)).write_bytes(content)
        trees.append(tree_of(folder))
    for n, (old, new) in enumerate(zip(olds, news, strict=True)):
        if old != new:
            patch += b"diff --git a/%d b/%d\n--- a/%d\n+++ b/%d\n%s" % (n, n, n, n, hunks.hunks(old, new))
    git(folder, "read-tree", trees[0])
    git(folder, "apply", "--cached", input=patch)
    assert git(folder, "write-tree").decode().strip() == trees[1]
    if most_pairs:
        assert patch.count(b"\n-") <= git(folder, "diff-tree", "-p", *trees).count(b"\n-")


RULES = "a b a/ /a /b/ a/b a/* a/** **/b **/b/ */b * */ *.py a/*.py a/**/f.py [ab] [!a] ? #a f.py /* b/**/ ** a** ./a"
ODD_RULES = ["a  ", "a\\ ", " a", "a\\", "\\a", "[", "a\r", "/", "{a,b}", "a//b", "A"]


def test_only_what_git_ignores_is_left_out_and_all_of_an_ignored_folder_is(tmp_path):
    rng, top = random.Random(2), tmp_path / "files"
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/b/"]
    for n in range(400):
        for folder in folders:
            (top / str(n) / folder).mkdir(parents=True)
        for folder in rng.sample(folders[:3], 2):
            rules = [
                rng.choice(["", "", "!"]) + rng.choice(RULES.split() + ODD_RULES) for _ in range(rng.randint(1, 3))
            ]
            (top / str(n) / folder / ".gitignore").write_text("\n".join(rules))
    git(top, "init", "--quiet")
    places = [f"{n}/{folder}" for n in range(400) for folder in folders[1:]]
    asked = [place + name for place in places for name in ("f.py", "g")] + [place[:-1] for place in places]
    ignored = set(git(top, "check-ignore", "--stdin", input="\n".join(asked).encode()).decode().split())

    rules = IgnoreRules(Baseline(top), {})
    sorter = Sorter(rules, rules, was_given=lambda path: False, is_new=lambda path: True, present=(), removed={})
    for place in places:
        for path in (f"{place}f.py", f"{place}g"):
            is_left_out = sorter.cover_of(path, is_folder=False) is not None
            assert path in ignored or not is_left_out, path
            assert is_left_out or place[:-1] not in ignored, path
