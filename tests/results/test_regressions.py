"""What `compare` makes of missing results, of scores, and of a branch's runs."""

import json
import re
import shutil

import pytest
from support.repository import commit, git

GATE = ("compare", "--fail-on-regression")
AGAINST = (*GATE, "--against", "main")


def declare(project, name="a", cases=40):
    project.evals(
        f"""
        @evaluate("it", agent=function(echo), cases=[{{"key": f"k{{n}}", "n": n}} for n in range({cases})])
        async def _(c, case):
            assert case["n"] >= int(os.environ.get("FAILS", 0))
        """,
        name,
    )


def copy_run(project, source, change):
    """A newer run like `source`, with each attempt edited."""
    folder = shutil.copytree(source, source.with_name(f"29990101T000000Z-{len(project.runs):04x}"))
    for name in ("plan.json", "journal.jsonl"):
        (folder / name).write_text((folder / name).read_text().replace(source.name, folder.name))
    entries = list(map(json.loads, (folder / "journal.jsonl").read_text().splitlines()))
    for entry in entries:
        if entry["type"] == "attempt":
            entry.update(change(int(entry["case"][1:])))
    (folder / "journal.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return folder.name


def test_uncounted_attempts(project):
    declare(project)
    project.run("run", code=0)
    [whole] = project.runs

    def run_with(fails=0, uncounted=0):
        outcomes = ["infra error"] * uncounted + ["fail"] * fails + ["pass"] * 40
        return copy_run(project, whole, lambda n: {"outcome": outcomes[n]})

    mostly_lost = run_with(uncounted=30)
    assert "30 of 40 attempts uncounted in the head" in project.run(*GATE, code=3).out
    assert "## fairtrial: incomplete" in project.run("compare", "--md", code=0).out
    project.run(*GATE, whole.name, run_with(uncounted=2), code=0)
    assert "could hide" in project.run(*GATE, whole.name, run_with(fails=4, uncounted=3), code=3).out
    assert "30 in the base" in project.run(*GATE, mostly_lost, run_with(fails=20), "--json", code=3).json["gaps"][0]


def test_a_score_that_got_worse_is_named(project):
    declare(project, cases=10)
    project.run("run", code=0)
    for slower in (0, 5):
        scores = [{"scores": {"wait": n + slower}, "lowerIsBetter": ["wait"]} for n in range(10)]
        copy_run(project, project.runs[0], scores.__getitem__)
    for flags in ((), ("--md",)):
        out = project.run(*GATE, *flags, code=1).out
        assert "The score wait got worse in a/it" in out
        assert re.search(r"made it worse.*\s+\+5 in wait \(", out)
    [regression] = project.run(*GATE, "--json", code=1).json["regressions"]
    assert (regression["on"], regression["base"], regression["head"]) == ("wait", 4.5, 9.5)


def test_only_whole_finished_runs_are_a_base(project):
    declare(project, cases=8)
    commit(project)
    project.run("run", env={"FAILS": "1"}, code=1)
    [base] = project.runs
    for arguments in (["regrade"], ["run", "--failed", base.name], ["run", "--where", "n=1"]):
        project.run(*arguments)
    project.run("run", "--max-attempts", 2, code=3)
    declare(project, cases=9)
    project.run("run", code=0)

    git(project, "checkout", "-b", "<b>new</b>")
    assert "has no run of its own" in project.run(*AGAINST, code=2).err
    declare(project, "added", cases=1)
    commit(project)
    project.run("run", code=0)
    result = project.run(*GATE, "--against", "origin/main", "--json", code=0).json
    assert [run["id"] for run in result["baseRuns"]] == [base.name]
    assert [each.partition(" (")[0] for each in result["onlyInHead"]] == ["1 case of a/it", "added/it"]
    assert "Did you mean 'main'" in project.run("compare", "--against", "mian", code=2).err

    project.run("run", "--max-attempts", 9, code=3)
    stopped = project.run(*AGAINST, "--md", code=3).out
    assert "did not finish: its budget ran out" in stopped
    assert "on &lt;b&gt;new" in stopped


def test_a_filtered_head_lacks_results_and_so_does_one_that_deletes_an_evaluation(project):
    for name in ("kept", "other"):
        declare(project, name, cases=1)
    commit(project)
    project.run("run", code=0)
    git(project, "checkout", "-b", "change")
    project.run("run", "kept", code=0)
    assert "The evaluation other/it ran on main" in project.run(*AGAINST, code=3).out
    git(project, "rm", "evals/other.eval.py")
    commit(project)
    project.run("run", code=0)
    project.run(*AGAINST, code=3)
    assert "Only in base: other/it" in project.run(*AGAINST, "--allow-missing", "other/*", code=0).out


def test_second_tries_make_no_flip(project):
    project.evals("""
        @evaluate("it", agent=function(echo), cases=[{"key": f"k{n}"} for n in range(8)])
        async def _(c, case):
            assert (Path(".fairtrial") / "lucky").exists()
    """)
    project.source("experiments/e.py", "experiment = Experiment()")
    project.run("exp", "e", code=1)
    project.write(".fairtrial/lucky", "")
    [cell] = project.run("exp", "e", "--rerun", "failed", "--json").evaluations["it"]["cells"]
    assert [each["outcome"] for each in cell["reruns"]] == ["pass"] * 8
    result = project.run(*GATE, "--json", code=0).json
    assert (result["rows"][0]["flips"], result["overall"]["effect"]) == ([], "can't tell yet")


def test_a_run_in_a_subfolder_of_a_worktree_records_its_origin(project):
    declare(project, cases=1)
    git(project, "init")
    assert project.run("run", "--json", code=0).json["runs"][0]["commit"] is None
    assert "is not known" in project.run(*AGAINST, code=2).err
    shutil.copytree(project.root / "evals", project.root / "sub/evals")
    head = commit(project)
    git(project, "worktree", "add", "-b", "side", "../tree")
    [run] = project.run("run", "--json", cwd="../tree/sub", code=0).json["runs"]
    assert (run["commit"], run["branch"], run["dirty"]) == (head, "side", False)
    assert f"{head[:7]} on side" in project.run("show", cwd="../tree/sub").out
    assert project.run("history", cwd="../tree/sub").out.split()[-2:] == [head[:7], "side"]
    rows = project.run("query", "SELECT commit_id, branch FROM runs", "--json", cwd="../tree/sub").json
    assert rows == [{"commit_id": head, "branch": "side"}]


@pytest.mark.parametrize(
    ("variables", "branch", "is_pull_request"),
    [
        ({"CI_COMMIT_BRANCH": "main"}, "main", 0),
        ({"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "main"}, "main", 1),
        ({"GITHUB_REF_NAME": "main", "GITHUB_REF_TYPE": "tag"}, None, 0),
        ({"GITHUB_REF_NAME": "main", "GITHUB_SHA": "another commit"}, None, 0),
        ({"GITHUB_REF_NAME": "main", "GITHUB_SHA": "abc", "GITHUB_WORKSPACE": ".", "PATH": "/no-git"}, "main", 0),
    ],
)
def test_the_branch_of_a_detached_head(project, variables, branch, is_pull_request):
    declare(project, cases=1)
    commit(project)
    git(project, "checkout", "--detach")
    project.run("run", env=variables, code=0)
    origin = json.loads((project.runs[0] / "plan.json").read_text())["origin"]
    assert (origin["branch"], origin["isPullRequest"]) == (branch, is_pull_request)


LEVELS = """
    def agent(prompt, ctx):
        if "DOWN" in os.environ:
            raise InfraError("The provider is down.")
        return "0" if os.path.exists("bad.md") else os.environ.get("LEVEL", "1")

    @evaluate("it", agent=[function(agent, id=name) for name in os.environ.get("IDS", "m").split()], runs=8, gate=False)
    async def _(c):
        c.score("s", float((await c.send("Go.")).text), better=os.environ.get("BETTER", "higher"))
"""


@pytest.mark.parametrize(
    ("base", "head", "flags", "reason"),
    [
        ({"DOWN": ""}, {"LEVEL": "0"}, [], "no counted attempt in the base"),
        ({}, {"LEVEL": "0"}, ["--runs", 1], "the head has 1 attempt"),
        ({"IDS": "m a b"}, {"IDS": "m c d"}, [], "not clear which follows which"),
        ({"BETTER": "lower"}, {"BETTER": "lower", "LEVEL": "inf"}, [], "lacks the score s in 8 attempts"),
        ({}, {"BETTER": "lower"}, [], "disagree on whether"),
    ],
)
def test_what_could_not_be_compared_is_not_green(project, base, head, flags, reason):
    project.evals(LEVELS)
    project.run("run", env=base)
    project.run("run", *flags, env=head)
    assert reason in project.run(*GATE, code=3).out


def test_a_run_with_a_file_of_the_head_is_no_base(project):
    project.evals(LEVELS)
    commit(project)
    project.run("run", code=0)
    (project.root / "bad.md").touch()
    project.run("run", code=0)
    git(project, "switch", "-c", "change")
    commit(project)
    project.run("run", code=0)
    assert "1.00 → 0.00" in project.run(*AGAINST, code=1).out


def test_controls_do_not_hide_what_happened_to_the_variants(project):
    project.evals("""
        skill = Compare(variants=[Overlay("skill", rules="x")], on="s")
        agent = function(lambda prompt, ctx: str(int(bool(ctx.environment.rules) and prompt in os.environ["GOOD"])))
        with group("tasks", agent=agent, compare=skill, runs=until_decided(max=10), gate=False):
            for name in "abcdefgh":
                @evaluate(name)
                async def _(c, name=name):
                    c.score("s", float((await c.send(name)).text))
    """)
    for flags, code, reason in (([], 3, "until_decided left too few"), (["--runs", 3], 1, "1.00 → 0.50")):
        for good in ("abcdefgh", "abcd"):
            project.run("run", *flags, env={"GOOD": good}, code=0)
        assert reason in project.run(*GATE, code=code).out


@pytest.mark.parametrize(("level", "effect"), [("0.9", "helped"), ("0.1", "made it worse"), ("0.5", "can't tell yet")])
def test_a_suite_that_only_scores_leads_with_its_score(project, level, effect):
    project.evals(LEVELS)
    for each in ("0.5", level):
        project.run("run", env={"LEVEL": each, "IDS": "m n"}, code=0)
    lift = re.escape(f"{float(level) - 0.5:+.2f} in s") + r" \(\S+ to \S+\)"
    out = project.run("compare", code=0).out
    assert len(re.findall(rf"\n  {effect}  .*\n    {lift}.*\n(?:.*settle it\n)?    pass rate: ", out)) == 3
    markdown = project.run("compare", "--md", code=0).out
    assert markdown.startswith(f"## fairtrial: {effect}\n")
    assert re.search(rf"\| All evaluations \| {effect} \| {lift}.* \| 0.50 over 16 attempts \|", markdown)
    result = project.run("compare", "--json", code=0).json
    assert (result["leadsWith"], result["overall"]["scores"][0]["effect"]) == ("s", effect)


@pytest.mark.parametrize(("head", "lead"), [({}, "b"), ({"A": "1"}, "a"), ({"A": "1", "FAILS": "12"}, "pass")])
def test_harm_leads_and_then_a_gain_and_then_the_gated_score(project, head, lead):
    project.evals("""
        @evaluate("it", agent=function(echo), runs=12, gate={"b": 0.5})
        async def _(c):
            c.score("a", float(os.environ.get("A", 0)))
            c.score("b", 1)
            assert c.n > int(os.environ.get("FAILS", 1))
    """)
    project.run("run", code=0)
    project.run("run", env=head, code=0)
    assert project.run("compare", "--json", code=0).json["rows"][0]["leadsWith"] == lead


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("range(3)", "range(1)", "2 cases of a/it"),
        ("'mn'", "'m'", "a/it (n/empty"),
        ("c.score('s', 1)", "assert True", "the score s of a/it"),
        ("@evaluate('it'", "@evaluate.skip('it'", "evaluation a/it"),
        ("@evaluate('it'", "@evaluate('renamed'", "evaluation a/it"),
    ],
)
def test_what_the_head_drops_must_be_named(project, old, new, lost):
    declare(project, "kept", cases=1)
    project.evals("""
        @evaluate('it', agent=[function(echo, id=name) for name in 'mn'], cases=[{"key": n} for n in range(3)])
        async def _(c, case):
            c.score('s', 1)
    """)
    commit(project)
    project.run("run", code=0)
    git(project, "switch", "-c", "change")
    project.edit("evals/a.eval.py", old, new)
    commit(project)
    project.run("run", code=0)
    gaps = project.run(*AGAINST, "--allow-missing", "kept/it", "--json", code=3).json["gaps"]
    assert lost in gaps[0] and "--allow-missing a/it" in gaps[0]
    project.run(*AGAINST, "--allow-missing", "a/it", code=0)
    assert project.run(*GATE, "--json", code=0).json["onlyInBase"]


@pytest.mark.parametrize(
    ("earlier", "later", "name", "file"),
    [
        (["exp", "x"], ["exp", "x/one"], "x/two", "experiments/x/two.py"),
        (["run"], ["run", "kept"], "other/it", "evals/other.eval.py"),
    ],
)
def test_what_the_base_ran_only_at_an_older_commit(project, earlier, later, name, file):
    for each in ("kept", "other"):
        declare(project, each, cases=1)
    for each in ("one", "two"):
        project.source(f"experiments/x/{each}.py", "experiment = Experiment()")
    for command in (earlier, later, later):
        commit(project)
        project.run(*command, code=0)

    git(project, "switch", "-c", "change")
    commit(project)
    project.run(*later, code=0)
    assert f"{name} ran on main and has no run at this commit" in project.run(*AGAINST, code=3).out
    project.run(*earlier, code=0)
    assert f"{name} has results on main only at the older commit" in project.run(*AGAINST, code=3).out
    project.run(*AGAINST, "--allow-missing", name, code=0)

    # What the base itself has removed is not asked of the head.
    git(project, "switch", "main")
    git(project, "rm", file)
    commit(project)
    project.run(*later, code=0)
    git(project, "switch", "-c", "next")
    project.run(*later, code=0)
    project.run(*AGAINST, code=0)


def test_a_base_that_was_cut_short_is_not_replaced_by_an_older_one(project):
    project.evals(LEVELS)
    for level, flags in (("0", []), ("1", ["--max-attempts", 3])):
        commit(project)
        project.run("run", *flags, env={"LEVEL": level})
    git(project, "switch", "-c", "change")
    project.run("run", env={"LEVEL": "0"}, code=0)
    assert "only at the older commit" in project.run(*AGAINST, code=3).out
