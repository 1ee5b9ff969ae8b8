"""Filters, tags, the dry run, concurrency and environment files."""

import json
import os

import pytest

from fairtrial.running.capacity import sandboxes_that_fit


@pytest.fixture
def three(boxed):
    for file, declared in {
        "calc": ["'adds', tags=['smoke']", "'divides', tags=['smoke', 'slow'], agent=[noop(), function(echo)]"],
        "net/fetch": ["'adds a header', agent=claude_code('m'), runs=2"],
    }.items():
        boxed.evals("".join(f"@evaluate({each})\nasync def _(c):\n    assert True\n" for each in declared), file)
    boxed.config("agent=noop()")
    return boxed


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        ("", {"adds": 1, "divides": 2, "adds a header": 1}),
        ("net/", {"adds a header": 1}),
        ("./evals/calc.eval.py fetch", {"adds": 1, "divides": 2, "adds a header": 1}),
        ("adds", {"adds": 1, "adds a header": 1}),
        ("calc adds", {"adds": 1}),
        ("echo/ header", {"divides": 1, "adds a header": 1}),
        ("--tag smoke --tag slow", {"divides": 2}),
        ("--tag !slow", {"adds": 1, "adds a header": 1}),
        ("--agent noop --agent reference divides", {"divides": 2}),
    ],
)
def test_filters_and_tags(three, arguments, chosen):
    plan = three.run("run", "--dry", "--json", *arguments.split(), code=0).json
    assert {each["name"]: len(each["cells"]) for each in plan["evaluations"]} == chosen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("adds divdes", "Did you mean 'divides'"),
        ("--tag smok", "Did you mean 'smoke'"),
        ("--tag !slw", "Did you mean 'slow'"),
        ("fetch divides", "No evaluation matches all of"),
        ("--profile ci", "no profile 'ci'"),
        ("--agent claude-code", "claude-code:MODEL"),
        ("--junit evals", "--junit cannot write"),
        ("--max-duration soon", "--max-duration must be"),
    ],
)
def test_what_matches_nothing_stops_before_any_attempt(three, arguments, message):
    assert message in three.run("run", *arguments.split(), code=2).err
    assert not three.runs


def test_a_dry_run_needs_no_key_and_writes_nothing(three):
    cache, before = three.own_cache(), sorted(three.root.rglob("*"))
    out = three.run("run", "--dry-run", "--junit", "junit.xml", code=0).out
    assert "3 evals · 4 cells · 5 attempts · ~6m 03s serial" in out
    assert "evals/net/fetch.eval.py › adds a header  claude-code:m/empty/bubblewrap" in out
    plan = three.run("run", "--dry", "--json", "--repetitions", 4, "fetch").json
    assert (plan["counts"], plan["estimateSeconds"]) == ({"evals": 1, "cells": 1, "attempts": 4}, 720)
    assert (
        plan["evaluations"][0]["cells"][0]["attempts"][3].items() >= {"case": None, "n": 4, "action": "execute"}.items()
    )
    assert sorted(three.root.rglob("*")) == before
    assert not cache.exists()


def test_the_estimate_comes_from_earlier_runs(three):
    [attempt] = three.run("run", "calc", "adds", "--json").attempts
    estimate = three.run("run", "calc", "adds", "--dry", "--json", "--runs", 1000).json["estimateSeconds"]
    assert estimate == pytest.approx(1000 * attempt.get("seconds", 0), abs=0.01)


@pytest.mark.parametrize(
    ("config", "variable", "flags", "expected"),
    [
        ("", "", "", 8),
        ("environment=Environment('e', files={'a': ''})", "", "", min(8, sandboxes_that_fit([]))),
        ("concurrency=3, profiles={'p': Profile(concurrency=4)}", "", "", 3),
        ("concurrency=3, profiles={'p': Profile(concurrency=4)}", "", "--profile p", 4),
        ("concurrency=3", "5", "", 5),
        ("concurrency=3", "5", "--concurrency 11", 11),
    ],
)
def test_concurrency(boxed, config, variable, flags, expected):
    boxed.config(config)
    boxed.evals("""
        active = set()

        @evaluate("a", agent=noop(), runs=12)
        async def _(c):
            active.add(c.n)
            await asyncio.sleep(0.01)
            note(len(active))
            active.remove(c.n)
    """)
    boxed.run("run", *flags.split(), env={"FAIRTRIAL_CONCURRENCY": variable}, code=0)
    assert max(map(int, boxed.lines("ledger"))) == expected


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "150000 100000", "a/b/cpu.max": "max 100000"}),
        ("0::/", {"memory.max": str(2**30)}),
        ("3:memory:/docker/x", {"memory/memory.limit_in_bytes": str(2**29)}),
        ("2:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}),
    ],
)
def test_a_containers_limits_cap_the_sandboxes(project, own, files):
    for name, content in files.items():
        project.write(name, content)
    assert sandboxes_that_fit([], project.root, project.write("own", own)) == 1


def variables(project, *arguments, **options):
    project.evals("""
        print({name: value for name, value in sorted(os.environ.items()) if name in "ABCD"})
        evaluate.todo("a")
    """)
    result = project.run("run", "--dry", *arguments, code=0, **options)
    return eval(result.out.splitlines()[0]), result.err


def test_env_files_load_from_the_workspace_root_down(project):
    top = project.root.parent
    (top / ".env").write_text("A=top\nB=top\nC=top\nD=top\n")
    (top / ".env.local").write_text("B=top-local\nC=top-local\n")
    project.write(".env", "C=near\nD=near")
    assert variables(project)[0] == {"C": "near", "D": "near"}
    (top / "pyproject.toml").write_text("[tool.uv.workspace]\n")
    assert variables(project, env={"D": "shell"})[0] == {"A": "top", "B": "top-local", "C": "near", "D": "shell"}


def test_a_listing_replaces_the_usual_files_and_the_flag_replaces_both(project):
    project.write(".env", "A=usual")
    project.write(".env.evals.json", json.dumps({"envFiles": ["keys/one"]}))
    os.chmod(project.write("keys/one", "B=listed"), 0o644)
    values, warnings = variables(project)
    assert values == {"B": "listed"}
    assert "chmod 600" in warnings

    project.write("evals/first", "C=first\nD=first")
    project.write("evals/second", "D=second")
    assert variables(project, "--env", "first", "--env", "second", cwd="evals") == ({"C": "first", "D": "second"}, "")
    assert "gone cannot be read" in project.run("show", "--env", "gone", code=2).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_env_file_from_windows_reads_the_same(project, encoding):
    project.write(".env", "A=né\r\n# note\r\nexport B = \"x ${A}\" # why\r\nC='${A}'\r\nD=\r\n".encode(encoding))
    assert variables(project)[0] == {"A": "né", "B": "x né", "C": "${A}", "D": ""}


def test_a_broken_env_file_names_its_line_and_not_its_value(project):
    project.write(".env", "A=1\n\nB: hunter2-value\n")
    error = project.run("init", code=2).err
    assert ".env:3" in error
    assert "hunter2" not in error
