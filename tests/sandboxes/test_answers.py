"""What an agent must not be able to read, however its workspace was made."""

import json
import subprocess

import pytest
from support.image import podman_image

# All that can be read in the sandbox: its files, and every object and setting of each repository.
LOOK = """
    LOOK = '''
    find . ~ -type f ! -path '*/.git/objects/*' -exec awk 1 {} +
    for dot in $(find . -name .git); do git --git-dir=$dot cat-file --batch-all-objects --batch; done
    '''

    async def look(c):
        seen = await c.exec(LOOK)
        c.observe("leaks", sorted(set(re.findall("LEAK-[a-z-]+", seen.stdout))))
        for name, line in [
            ("files", "find . -name .git -prune -o -type f -print | cut -c3- | sort"),
            ("status", "git status --porcelain"),
            ("log", "git log --all --reflog --topo-order --format=%s"),
            ("head", "git rev-parse HEAD"),
            ("refs", "git for-each-ref --format='%(refname)'"),
            ("damage", "git fsck --no-progress 2>&1"),
        ]:
            c.observe(name, (await c.exec(line)).stdout.splitlines())
        assert seen
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@t.invalid", "-c", "protocol.file.allow=always"]
    return subprocess.check_output(["git", *identity, *map(str, arguments)], cwd=folder, text=True).strip()


def commit(folder, message):
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-Af", "--", ".", ":!*.fairtrial*")
    git(folder, "commit", "-qm", message)
    return git(folder, "rev-parse", "HEAD")


def looking_at(project, environments, before="", name="a"):
    """An evaluation that looks around in each environment, given as its files."""
    declared = ", ".join(f"Environment({key!r}, files={files})" for key, files in environments.items())
    return project.evals(
        f"""{LOOK}
    {before}
    @evaluate("looks", agent=noop(), environment=[{declared}])
    async def _(c):
        await look(c)
    """,
        name,
    )


def seen(project, **options):
    [evaluation] = project.run("run", "looks", "--json", code=0, **options).evaluations.values()
    return {cell["key"].split("/")[1]: cell["attempts"][0]["observations"] for cell in evaluation["cells"]}


def write_answers(project, at=""):
    files = {
        "evals/hidden/test_calc.py": "LEAK-hidden",
        "evals/notes é.md": "LEAK-notes",
        "evals/fixtures/blog/post.txt": "a fixture",
        "experiments/fast.py": "import fairtrial  # LEAK-experiment",
        "data/cases.jsonl": '{"id": 1, "answer": "LEAK-cases"}',
        "acceptance/test_all.py": "LEAK-acceptance",
        "held-out/one/test_it.py": "LEAK-checks",
        "late/check.sh": "LEAK-upload",
        "fixes.py": 'FIXED = """\nLEAK-text\n"""',
        "solving.py": "from fixes import FIXED\nasync def solve(prompt, ctx):\n    return FIXED + 'LEAK-reference'",
        "grading.py": "from fairtrial import expect  # LEAK-helper",
        ".env": "WORD=LEAK-env",
        "skill/SKILL.md": "a skill",
        "skill/evals/evals.json": "LEAK-skill",
        "fairtrial.config.py": "from fairtrial import Config\nconfig = Config()  # LEAK-config",
        "tests/test_calc.py": "the repository's own",
        "evals/graded.eval.py": """
            from pathlib import Path
            import calc, grading
            from fairtrial import evaluate, load_cases
            from solving import solve

            TOP = Path(__file__).parent.parent

            @evaluate.skip("graded", cases=load_cases("../data/cases.jsonl"), reference=solve)
            async def _(c, case):
                await c.send("LEAK-evaluation")
                files = {"tests": Path("../tests"), "more": Path("../acceptance")}
                await c.run_tests("true", files)
                await c.run_tests("true", files={"test_it.py": TOP / "held-out" / f"{case['key']}" / "test_it.py"})
                await c.upload("../late/check.sh")
        """,
    }
    for name, text in files.items():
        project.write(at + name, text)


@pytest.mark.parametrize("at", ["", "services/qa/"])
def test_the_projects_own_repository_arrives_without_its_answers(boxed, tmp_path, at):
    top, bare, clone, linked = boxed.root, tmp_path / "bare.git", tmp_path / "clone", tmp_path / "linked"
    boxed.write(f"{at}calc.py", "one = 1")
    boxed.write("old-name.txt", "LEAK-hidden")
    commit(top, "first")
    (top / "old-name.txt").unlink()
    write_answers(boxed, at)
    commit(top, "second")
    boxed.write(f"{at}evals/more.txt", "LEAK-more")
    commit(top, "LEAK-message")
    boxed.write(f"{at}calc.py", "one = 1.0")
    commit(top, "third")
    git(top, "clone", "-q", "--bare", ".", bare)
    git(top, "clone", "-q", ".", clone)
    git(top, "worktree", "add", "-q", "--detach", linked)
    # An address that is no folder, though git finds it on this machine.
    boxed.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{bare}.insteadOf", "GIT_CONFIG_VALUE_0": "far:it"}
    checkouts = {"path": str(top), "file": top.as_uri(), "bare": str(bare), "remote": "far:it"}
    copies = {"copy": top, "clone": clone, "worktree": linked}
    sources = {name: f"git({url!r}, 'HEAD')" for name, url in checkouts.items()}
    sources |= {name: f"Path({str(folder)!r})" for name, folder in copies.items()}
    looking_at(boxed, {name: f"{{'.': {source}}}" for name, source in sources.items()}).rename(
        top / at / "evals/a.eval.py"
    )

    results = seen(boxed, cwd=at or ".")
    assert results.keys() == sources.keys()
    for name, result in results.items():
        assert (name, result["leaks"], result["status"], result["damage"]) == (name, [], [], [])
        assert result["files"] == [at + path for path in ("calc.py", "skill/SKILL.md", "tests/test_calc.py")]
        assert result["log"] == (["third", "second", "first"] if name in copies else ["third"])


def test_what_is_named_on_purpose_arrives(boxed):
    boxed.write("calc.py", "")
    write_answers(boxed)
    boxed.write("evals/fixtures/blog/cases.csv", "id,answer\n1,LEAK-in-fixture")
    named = (
        "{'.': Path('..'), 'blog': Path('fixtures/blog'), 'c': Path('../data/cases.jsonl'), 'a': Path('../acceptance')}"
    )
    looking_at(boxed, {"named": named}, before="load_cases('fixtures/blog/cases.csv')")
    result = seen(boxed)["named"]
    assert result["leaks"] == ["LEAK-acceptance", "LEAK-cases"]
    assert "blog/post.txt" in result["files"]


def test_folders_that_only_share_a_name_with_the_projects_arrive(boxed):
    for name in ("experiments/train.py", "src/evals/metrics.py"):
        boxed.write(name, "x = 1")
    looking_at(boxed, {"all": "{'.': Path('..')}"})
    assert seen(boxed)["all"]["files"] == ["experiments/train.py", "src/evals/metrics.py"]


@pytest.fixture
def busy(boxed):
    """A repository that someone has worked in, and the id of its HEAD."""
    repo = boxed.root / "evals/repo"
    boxed.write("evals/library/lib.txt", "lib")
    commit(boxed.root / "evals/library", "library")
    boxed.write("evals/repo/code.txt", "buggy")
    commit(repo, "first")
    git(repo, "tag", "-am", "v1", "v1")
    git(repo, "submodule", "--quiet", "add", "../library")
    head = commit(repo, "second")
    boxed.write("evals/repo/code.txt", "LEAK-later")
    commit(repo, "later")
    git(repo, "tag", "v2")
    git(repo, "branch", "fixed")
    git(repo, "reset", "-q", "--hard", head)
    for folder in (repo, repo / "library"):
        (folder / "wip.txt").write_text("LEAK-stash")
        git(folder, "stash", "-qu")
    git(repo, "remote", "add", "origin", "https://me:LEAK-password@example.invalid/repo")
    boxed.write("evals/repo/.git/info/exclude", "scratch\n")
    boxed.write("evals/repo/scratch", "")
    boxed.write("evals/repo/code.txt", "edited")
    return head


def test_a_copied_repository_has_only_the_history_of_its_head(boxed, busy):
    git(
        boxed.root / "evals",
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        f"file://{boxed.root}/evals/repo",
        "flat",
    )
    git(boxed.root / "evals", "init", "-q", "new")
    whole = "{'.': Path('repo'), '.git': Path('repo/.git')}"
    folders = {name: f"{{'.': Path({name!r})}}" for name in ("repo", "flat", "new")}
    looking_at(boxed, folders | {"whole": whole})
    results = seen(boxed)
    assert results["repo"] == {
        "leaks": [],
        "files": [".gitmodules", "code.txt", "library/lib.txt", "scratch"],
        "status": [" M code.txt"],
        "log": ["second", "first"],
        "head": [busy],
        "refs": ["refs/heads/main", "refs/tags/v1"],
        "damage": [],
    }
    assert [results["flat"][name] for name in ("leaks", "log", "status", "damage")] == [[], ["second"], [], []]
    assert results["new"]["head"] == ["HEAD"]
    assert "LEAK-later" in results["whole"]["leaks"]


def test_a_partial_clone_has_none_of_the_later_files_that_it_fetched(boxed):
    origin = boxed.write("evals/origin/calc.py", "buggy").parent
    commit(origin, "first")
    boxed.write("evals/origin/calc.py", "LEAK-fix")
    commit(origin, "LEAK-message")
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(origin.parent, "clone", "-q", "--filter=blob:none", origin.as_uri(), "partial")
    git(origin.parent / "partial", "checkout", "-q", "HEAD^")
    looking_at(boxed, {"partial": "{'.': Path('partial')}"})
    assert [seen(boxed)["partial"][name] for name in ("leaks", "log", "damage")] == [[], ["first"], []]


def test_the_code_to_work_on_and_its_ordinary_tests_stay(boxed):
    boxed.write("shop.py", 'TEMPLATE = "a\\nb"\ndef total(): ...')
    for name in ("pom.xml", "tests/test_upgrade.py", "tests/test_resolution.py", "tests/HiddenTest.java"):
        boxed.write(name, "")
    boxed.evals("""
        from shop import TEMPLATE

        async def solve(prompt, ctx):
            await ctx.write_file("out", TEMPLATE)

        @evaluate.skip("graded", reference=solve)
        async def _(c):
            await c.run_tests("true", {"a": Path("../pom.xml"), "b": Path("../tests/test_upgrade.py")})
            await c.run_tests("true", {"c": Path("../tests/test_resolution.py"), "d": Path("../tests/HiddenTest.java")})

        @evaluate("looks", agent=noop(), environment=Environment("e", files={".": Path("..")}))
        async def _(c):
            names = (await c.exec("ls . tests")).stdout.split()
            assert names == [".:", "pom.xml", "shop.py", "tests", "tests:", "test_resolution.py", "test_upgrade.py"]
    """)
    boxed.run("run", code=0)


def test_an_uploaded_folder_is_treated_alike(boxed, busy):
    boxed.write("evals/repo/skill/SKILL.md", "a skill")
    boxed.write("evals/repo/skill/evals/evals.json", "LEAK-skill")
    boxed.evals(f"""{LOOK}
    @evaluate("looks", agent=noop())
    async def _(c):
        await c.upload("repo", ".")
        await look(c)
    """)
    result = seen(boxed)["empty"]
    assert (result["leaks"], result["head"], result["status"]) == ([], [busy], [" M code.txt", "?? skill/"])


def test_merges_and_odd_names_survive_the_removal(boxed):
    top = boxed.root
    boxed.write('a "b"\né.txt', "odd")
    boxed.write("evals/x.txt", "LEAK-first")
    commit(top, "first\n\nM 100644 from :1\ndata 3")
    git(top, "tag", "v1")
    git(top, "checkout", "-qb", "side")
    boxed.write("side.txt", "side")
    boxed.write("evals/y.txt", "LEAK-side")
    commit(top, "side")
    git(top, "checkout", "-q", "main")
    boxed.write("main.txt", "main")
    commit(top, "main")
    git(top, "merge", "-qm", "merge", "side")
    looking_at(boxed, {"all": "{'.': Path('..')}"})
    result = seen(boxed)["all"]
    assert (result["leaks"], result["status"], result["damage"]) == ([], [], [])
    assert result["log"] == ["merge", "side", "main", "first"]
    assert result["refs"] == ["refs/heads/main", "refs/tags/v1"]


@pytest.mark.parametrize("source", ["Path('..')", "git('..', 'HEAD')"])
def test_a_build_follows_the_code_and_what_is_left_out_but_not_the_evaluations(boxed, source):
    cache = boxed.own_cache()
    boxed.write("calc.py", "")
    boxed.write("rows.jsonl", json.dumps({"id": 1, "answer": "LEAK-rows"}))
    looking_at(boxed, {"it": f"{{'.': {source}}}"}, before="# to load")

    def builds_and_leaks():
        leaks = seen(boxed)["it"]["leaks"]
        return len(list((cache / "environments").iterdir())), leaks

    commit(boxed.root, "first")
    assert builds_and_leaks() == (1, ["LEAK-rows"])
    boxed.write("evals/hidden/test_new.py", "")
    boxed.edit("evals/a.eval.py", "# to load", "pass  # to load")
    commit(boxed.root, "only the evaluations")
    (boxed.root / "calc.py").touch()
    git(boxed.root, "status")
    git(boxed.root, "gc", "-q")
    assert builds_and_leaks() == (1, ["LEAK-rows"])
    boxed.edit("evals/a.eval.py", "pass  # to load", "load_cases('../rows.jsonl')")
    assert builds_and_leaks() == (2, [])
    boxed.write("calc.py", "x = 1")
    commit(boxed.root, "the code")
    assert builds_and_leaks() == (3, [])


@pytest.mark.parametrize("source", ["Path('..')", "git('..', 'HEAD')"])
def test_hidden_tests_that_could_be_read_give_no_verdict(boxed, source):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_one(self): assert calc.one == 1\n"
    boxed.write("calc.py", "one = 1")
    for folder in ("spelt", "computed", "evals/computed", "tests"):
        boxed.write(f"{folder}/it.py", test)
    boxed.evals(f"""
        whole, part = Environment("whole", files={{".": {source}}}), Environment("part", files={{"calc.py": "one = 1"}})

        def computed(name):
            return Path("".join(name), "it.py")

        @evaluate("spelt out", agent=noop(), environment=whole)
        async def _(c):
            assert not await c.exec("ls spelt/it.py")
            expect(await c.run_tests("python3 -m unittest", {{"test_it.py": Path("../spelt/it.py")}})).to_pass()

        for name, environment, folder in [
            ("readable", whole, "../computed"),
            ("not in this workspace", part, "../computed"),
            ("under evals", whole, "computed"),
            ("the repository's own", whole, "../tests"),
        ]:
            @evaluate(name, agent=noop(), environment=environment, runs=2)
            async def _(c, folder=folder):
                assert await c.exec("true")
                expect(await c.run_tests("python3 -m unittest", {{"test_it.py": computed(folder)}})).to_pass()
    """)
    commit(boxed.root, "first")
    result = boxed.run("run", "--json", code=3)
    assert result.outcomes == ["pass", "infra error", "infra error", *["pass"] * 6]
    error = result.attempts[1]["error"]
    assert error["cause"] == "evaluation"
    assert f"The agent could read {boxed.root}/computed/it.py" in error["message"]


def test_a_dockerfile_gets_the_project_without_its_answers(project):
    project.write("calc.py", "")
    write_answers(project)
    project.write("Dockerfile", f"FROM {podman_image()}\nCOPY . /app\nCOPY evals/fixtures/blog /app/blog\n")
    project.evals("""
        @evaluate("looks", agent=noop(), sandbox=podman(dockerfile="../Dockerfile"))
        async def _(c):
            assert (await c.exec("grep -r LEAK /app")).exit_code == 1
            c.observe("post", await c.read_file("/app/blog/post.txt"))
    """)
    assert seen(project)["empty"] == {"post": "a fixture"}
    project.write("evals/fixtures/blog/post.txt", "edited")
    assert seen(project)["empty"] == {"post": "edited"}
