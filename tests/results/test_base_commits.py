"""Which commit of a branch is the base, and what it expects of a pull request."""

import os

import pytest
from support.repository import commit, git

AGAINST = ("compare", "--fail-on-regression", "--against", "main")
PULL_REQUEST = {"GITHUB_HEAD_REF": "change"}


@pytest.fixture
def scored(project):
    project.evals("""
        @evaluate("it", agent=function(echo), runs=4, gate=False, cases=[{"key": "a", "n": 1}, {"key": "b", "n": 2}])
        async def _(c, case):
            c.score("s", float(Path("level").read_text()))
    """)
    project.source("experiments/ci.py", "experiment = Experiment()")
    return project


def commit_at(project, level):
    project.write("level", str(level))
    return commit(project)


def run_at(project, level, command=("run",)):
    made = commit_at(project, level)
    project.run(*command, code=0)
    return made


def propose(project, level, command=("run",)):
    git(project, "switch", "-c", "change")
    run_at(project, level, command)


def run_job_of(project, old):
    git(project, "checkout", "--detach", old)
    project.run("run", env={"GITHUB_REF_NAME": "main"}, code=0)
    git(project, "switch", "main")


def check_out_shallow(project, level, *, merged):
    """As a pull request's job does: one commit, and no branch."""
    git(project, "switch", "-c", "change")
    commit_at(project, level)
    if merged:
        git(project, "checkout", "--detach", "main")
        git(project, "merge", "--no-ff", "-m", "Merge", "change")
    git(project, "checkout", "--detach")
    git(project, "branch", "-D", "main", "change")
    project.write(".git/shallow", git(project, "rev-parse", "HEAD") + "\n")
    project.run("run", env=PULL_REQUEST, code=0)


def base_commit(project, code, env=None):
    [run] = project.run(*AGAINST, "--json", env=env or {}, code=code).json["baseRuns"]
    return run["commit"]


def test_a_trial_at_the_newest_commit_does_not_make_an_older_one_the_base(scored):
    run_at(scored, 0.1)
    newest = commit_at(scored, 0.9)
    scored.write("notes.md", "")
    scored.run("run", code=0)
    propose(scored, 0.1)
    [gap] = scored.run(*AGAINST, "--json", code=3).json["gaps"]
    assert f"none at {newest[:7]}, where its run had an untracked file" in gap


@pytest.mark.parametrize(
    ("clone", "ran_before"), [("full", True), ("full", False), ("shallow", True), ("merged", True), ("merged", False)]
)
def test_a_late_job_of_an_old_commit_is_not_the_base(scored, clone, ran_before):
    old = run_at(scored, 0.1) if ran_before else commit_at(scored, 0.1)
    newest = run_at(scored, 0.9)
    run_job_of(scored, old)
    if clone == "full":
        propose(scored, 0.1)
        assert base_commit(scored, code=1) == newest
    else:
        check_out_shallow(scored, 0.1, merged=clone == "merged")
        assert base_commit(scored, code=1, env=PULL_REQUEST) == newest


@pytest.mark.parametrize("is_shallow", [False, True])
def test_a_branch_that_was_reset_has_its_earlier_commit_as_the_base(scored, is_shallow):
    old = run_at(scored, 0.1)
    run_at(scored, 0.9)
    git(scored, "reset", "--hard", old)
    scored.run("run", code=0)
    if is_shallow:
        check_out_shallow(scored, 0.1, merged=True)
    else:
        propose(scored, 0.1)
    assert base_commit(scored, code=0, env=PULL_REQUEST if is_shallow else {}) == old


def test_a_commit_that_is_not_fetched_is_still_the_base(scored):
    old = run_at(scored, 0.1)
    newest = run_at(scored, 0.9)
    git(scored, "reset", "--hard", old)
    propose(scored, 0.1)
    assert base_commit(scored, code=1) == newest


@pytest.mark.parametrize("narrowed", ["run --case a", "run --where n=1", "regrade"])
def test_a_narrowed_run_changes_nothing(scored, narrowed):
    whole = run_at(scored, 0.9)
    run_at(scored, 0.9, narrowed.split())
    propose(scored, 0.9)
    assert base_commit(scored, code=0) == whole


def test_a_run_of_some_cells_is_no_base(scored):
    scored.edit("evals/a.eval.py", "agent=function(echo)", "agent=[function(echo, id=each) for each in ('m1', 'm2')]")
    whole = run_at(scored, 0.9)
    scored.run("run", "m1/", code=0)
    propose(scored, 0.9)
    result = scored.run(*AGAINST, "--json", code=0).json
    assert ([run["commit"] for run in result["baseRuns"]], len(result["rows"])) == ([whole], 2)


@pytest.mark.parametrize(("before", "after"), [(["run"], ["exp", "ci"]), (["exp", "ci"], ["run"])])
def test_a_workflow_may_move_between_a_plain_run_and_an_experiment(scored, before, after):
    run_at(scored, 0.1, before)
    newest = run_at(scored, 0.9, after)
    propose(scored, 0.9, after)
    assert base_commit(scored, code=0) == newest
    # The old way is no longer asked for, and its results are still too old to be a base.
    scored.run(*before, code=0)
    assert "only at the older commit" in scored.run(*AGAINST, code=3).out


def test_a_commit_that_runs_both_ways_expects_both(scored):
    run_at(scored, 0.9)
    scored.run("exp", "ci", code=0)
    propose(scored, 0.9, ["exp", "ci"])
    assert "`fairtrial run` ran on main and has no run at this commit" in scored.run(*AGAINST, code=3).out


def test_only_the_plans_of_the_compared_runs_are_read(scored):
    run_at(scored, 0.9, ["run", "--agent", "noop"])
    [old] = scored.runs
    run_at(scored, 0.9)
    propose(scored, 0.9)
    expected = scored.run(*AGAINST, code=0).out
    # Whatever opens it would wait for ever.
    (old / "plan.json").unlink()
    os.mkfifo(old / "plan.json")
    assert scored.run(*AGAINST, code=0).out == expected


def test_a_branch_that_is_behind_is_told_so_until_it_merges(scored):
    run_at(scored, 0.5)
    git(scored, "switch", "-c", "change")
    scored.write("README.md", "Only words.")
    run_at(scored, 0.5)
    git(scored, "switch", "main")
    improved = run_at(scored, 0.9)
    git(scored, "switch", "change")
    hint = f"The base ran at {improved[:7]}, which this commit does not contain"
    assert hint in scored.run(*AGAINST, code=1).out
    as_markdown = scored.run(*AGAINST, "--md", code=1)
    assert hint in as_markdown.out
    assert hint in as_markdown.err
    git(scored, "merge", "-m", "Merge", "main")
    scored.run("run", code=0)
    assert scored.run(*AGAINST, "--json", code=0).json["drift"] == []


@pytest.mark.parametrize("merged", [True, False])
def test_a_shallow_clone_is_not_called_behind(scored, merged):
    run_at(scored, 0.5)
    check_out_shallow(scored, 0.6, merged=merged)
    assert scored.run(*AGAINST, "--json", env=PULL_REQUEST, code=0).json["drift"] == []


def test_edits_after_the_heads_run_are_named(scored):
    def drift():
        return " ".join(scored.run(*AGAINST, "--json", code=0).json["drift"])

    scored.edit("evals/a.eval.py", "c.score(", "note('a file that each run writes'); c.score(")
    scored.write("ledger", "")
    commit_at(scored, 0.5)
    scored.run("run", code=0)
    propose(scored, 0.5)
    assert not drift()
    scored.write("level", "0.6")
    assert "before the last edit of level." in drift()
    scored.run("run", code=0)
    scored.write("level", "0.6")
    assert not drift()
    scored.write("level", "0.1")
    assert "before the last edit of level." in drift()


def test_a_base_from_before_the_branchs_start_is_named(scored):
    old = run_at(scored, 0.5)
    start = commit_at(scored, 0.9)
    propose(scored, 0.5)
    assert f"ran at {old[:7]}, and this commit starts from {start[:7]}" in scored.run(*AGAINST, code=0).out


def test_so_is_one_from_before_the_target_of_a_jobs_merge(scored):
    run_at(scored, 0.5)
    start = commit_at(scored, 0.9)
    check_out_shallow(scored, 0.5, merged=True)
    job = PULL_REQUEST | {"GITHUB_REF": "refs/pull/1/merge", "GITHUB_SHA": git(scored, "rev-parse", "HEAD")}
    assert f"starts from {start[:7]}" in scored.run(*AGAINST, env=job, code=0).out


def test_a_run_with_a_new_file_is_not_green_once_that_is_stashed(scored):
    scored.edit("evals/a.eval.py", 'Path("level")', 'max(Path().glob("level*"))')
    run_at(scored, 0.9)
    propose(scored, 0.1)
    scored.write("level2", "0.9")
    scored.run("run", code=0)
    scored.run(*AGAINST, code=0)
    git(scored, "stash", "-u")
    assert "had level2 as untracked, which is gone" in scored.run(*AGAINST, code=3).out


def test_a_base_that_had_the_heads_new_file_is_refused_by_name(scored):
    commit_at(scored, 0.9)
    scored.write("notes.txt", "")
    scored.run("run", code=0)
    propose(scored, 0.9)
    assert "had notes.txt as untracked" in scored.run(*AGAINST, code=2).err


@pytest.mark.parametrize(
    ("cases", "broken", "scores", "code"), [(4, 4, 0, 3), (5, 1, 0, 0), (6, 6, 1, 3), (20, 6, 2, 3)]
)
def test_a_large_fall_in_a_small_suite_is_not_green(project, cases, broken, scores, code):
    project.evals(f"""
        @evaluate("it", agent=function(echo), gate=False, cases=[{{"key": n}} for n in range({cases})])
        async def _(c, case):
            for name in range({scores}):
                c.score(f"s{{name}}", 1)
            assert case["key"] >= int(Path("level").read_text())
    """)
    run_at(project, 0)
    propose(project, broken)
    project.run(*AGAINST, code=code)


@pytest.mark.parametrize(
    ("runs", "check", "fall"),
    [
        (3, "assert name != 'a' or not is_head", "The pass rate fell from 100% to 0% in a/a"),
        (4, "c.score('s', 0.05 if name == 'a' and is_head else 0.9)", "The score s fell from 0.9 to 0.05 in a/a"),
        (1, "c.score('s', 0 if is_head else 0.9)", "The score s fell from 0.9 to 0 over all"),
    ],
)
def test_healthy_evaluations_do_not_hide_one_that_collapsed(project, runs, check, fall):
    project.evals(f"""
        for name in "abcde":

            @evaluate(name, agent=function(echo), gate=False, runs={runs})
            async def _(c, name=name):
                is_head = Path("level").read_text() == "1"
                {check}
    """)
    run_at(project, 0)
    propose(project, 1)
    assert fall in project.run(*AGAINST, code=3).out
