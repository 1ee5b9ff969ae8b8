"""Finding, reading and indexing stored runs."""

import json
import shutil
import subprocess

import pytest
from support import needs

READS_A_PROMPT = """\
from pathlib import Path
from fairtrial import evaluate, expect
from fairtrial.agents import function

@evaluate("a", agent=function(lambda prompt: Path("prompt.txt").read_text()), runs=2)
async def _(c):
    expect(await c.send("hi")).to_contain("good")
"""


@pytest.fixture
def project(project):
    project.evals("""
        @evaluate("flips", agent=function(echo), runs=2, gate="any")
        async def _(c):
            c.observe("odd", {"nan": float("nan"), "bytes": b"\\xff", "set": {1}, "half": "\\ud800"})
            expect(c.n, "first").to_equal(1)
    """)
    return project


def test_runs_started_together_each_get_a_whole_record(project):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    for process in [project.start("run") for _ in range(4)]:
        project.finish(process, code=0)
    assert [row["passed"] for row in project.run("history", "--json").json] == [1] * 4
    assert ".fairtrial" not in subprocess.check_output(["git", "status", "--porcelain"], cwd=project.root, text=True)


def test_a_run_is_named_by_id_prefix_or_age(project):
    assert "no runs" in project.run("show", code=2).err
    first, second = (project.run("run", "--json").json["runs"][0]["id"] for _ in range(2))
    for name, expected in (("latest", second), ("latest~1", first), (first, first), (second[:-1], second)):
        assert project.run("show", name, "--json", code=0).json["runs"][0]["id"] == expected
    for command in ("show", "run --resume"):
        assert f"fits 2 runs:\n  {first}\n  {second}" in project.run(*command.split(), "2", code=2).err
    assert "oldest run is latest~1" in project.run("show", "latest~2", code=2).err


def test_a_torn_last_line_is_accepted_and_damage_is_named(project):
    project.run("run", "--max-attempts", 1, code=3)
    journal = project.runs[0] / "journal.jsonl"
    journal.write_bytes(journal.read_bytes() + b'{"type":"attempt","id":')
    assert project.run("run", "--resume", "--max-attempts", 2, "--json", code=0).outcomes == ["pass", "fail"]

    began, *rest = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join([b"garbage\n", *rest]))
    assert project.run("show", "--json", code=0).json["runs"][0]["seconds"] < 100

    journal.write_bytes(b"".join([began, b"\0" * 20 + rest[0][20:], *rest[1:]]))
    shown = project.run("show", "--json", code=0)
    assert (shown.json["status"], shown.outcomes) == ("error", ["skipped", "fail"])
    assert "journal.jsonl is damaged in line 2" in shown.json["runs"][0]["errors"][0]
    assert project.run("run", "--resume", "latest", "--json", code=0).outcomes == ["pass", "fail"]

    (project.runs[0] / "plan.json").write_text("{")
    (project.root / ".fairtrial/index.sqlite").unlink()
    project.run("run", code=0)
    assert [row["status"] for row in project.run("history", "--json").json] == ["passed", "damaged"]


def test_a_newer_format_is_refused_clearly(project):
    project.run("run")
    plan = project.runs[0] / "plan.json"
    plan.write_text(json.dumps({"format": 99}))
    assert "newer fairtrial" in project.run("show", code=2).err


def test_a_run_in_format_1_opens_whole(project):
    """The folder was written by fairtrial 0.1.0. It must never be edited."""
    shutil.copytree(needs.REPO / "tests/records/format-1", project.root / ".fairtrial/runs")
    result = project.run("show", "--json", code=0)
    assert result.json["counts"] == {"pass": 1, "fail": 1, "infraError": 0, "cancelled": 0, "skipped": 0}
    assert result.attempts[0]["turns"][0]["changed"] == ["greet.py"]
    assert result.attempts[1]["assertions"][-1]["actual"] == "'Hello, world!\\n'"
    project.run("show", "--html", "page.html", code=0)
    assert "+import sys" in (project.root / "page.html").read_text()


def test_an_attempt_in_format_1_has_a_timeline_and_can_be_regraded(project):
    """The folder was written by fairtrial 0.1.0. It must never be edited."""
    shutil.copytree(needs.REPO / "tests/records/format-1-calls", project.root / ".fairtrial/runs")
    document = project.run("trace", "latest/1", "--json", code=0).json
    kinds = ["message", "tool", "tool", "message", "log", "assertion", "assertion"]
    assert [event["type"] for event in document["events"]] == kinds
    assert [event["status"] for event in document["events"] if event["type"] == "tool"] == ["done", "failed"]
    assert "stored without a trace" in project.run("trace", "latest/1", code=0).out

    project.evals("""
        def agent(prompt):
            raise NotImplementedError

        @evaluate("looks it up", agent=function(agent))
        async def _(c):
            turn = await c.send("Where is order 7?")
            expect(turn).to_have_called("refund", {"order": 7}, times=1, status="failed")
    """)
    project.run("regrade", code=0)


def test_a_run_in_format_1_resumes_unless_what_it_read_has_changed(project):
    """The folder was written by fairtrial 0.1.0. It must never be edited."""
    shutil.copytree(needs.REPO / "tests/records/format-1-stopped", project.root / ".fairtrial/runs")
    project.write("evals/a.eval.py", READS_A_PROMPT)
    project.write("prompt.txt", "bad")
    assert "prompt.txt changed" in project.run("run", "--resume", code=2).err
    project.write("prompt.txt", "good")
    assert project.run("run", "--resume", "--json", code=0).outcomes == ["pass", "pass"]


def test_a_run_in_format_2_opens_whole(project):
    """The folder was written by fairtrial 0.2.0. It must never be edited."""
    shutil.copytree(needs.REPO / "tests/records/format-2", project.root / ".fairtrial/runs")
    assert project.run("show", "--json", code=0).outcomes == ["pass", "pass"]
    long, short = (project.run("trace", f"latest/{number}", "--json", code=0).json["events"] for number in (1, 2))
    assert [len(event["request"]["messages"]) for event in long if event["type"] == "model"] == [1, 3]
    assert [(event["name"], event["output"]) for event in long if event["type"] == "tool"] == [("lookup", "shipped")]
    assert [event["type"] for event in short] == ["phase", "message", "message", "phase", "assertion"]


def zero_the_second_half(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))


@pytest.mark.parametrize(
    "harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"junk" * 999), zero_the_second_half]
)
def test_the_index_can_be_lost(project, harm):
    for _ in range(2):
        project.run("run")
    views = ("runs", "attempts", "pass_rates", "flaky", "costs", "failures", "remarks")
    before = [project.run("query", f"SELECT * FROM {view}", "--json", code=0).json for view in views]
    assert all(before)
    assert before[2][0].items() >= {"passed": 2, "failed": 2, "infra_errors": 0, "pass_rate": 0.5}.items()
    harm(project.root / ".fairtrial/index.sqlite")
    assert [project.run("query", f"SELECT * FROM {view}", "--json", code=0).json for view in views] == before
    for command in ("history flips", "show --html page.html", "run --dry-run", "run"):
        harm(project.root / ".fairtrial/index.sqlite")
        project.run(*command.split(), code=0)
        assert project.run("history", "flips", code=0).out.count("a/flips") == 2 + (command == "run")


@pytest.mark.parametrize(
    "sql", ["DELETE FROM runs", "ATTACH 'made.db' AS x", "PRAGMA user_version = 7", "VACUUM INTO 'made.db'"]
)
def test_query_is_read_only(project, sql):
    project.run("run")
    assert "read-only" in project.run("query", sql, code=2).err
    assert project.run("query", "SELECT count(*) AS n FROM runs", "--json").json == [{"n": 1}]
    assert not (project.root / "made.db").exists()


def test_clean_removes_runs_only_when_asked(project):
    project.own_cache()
    project.env["PATH"] = "/nowhere"
    for _ in range(3):
        project.run("run")
    project.run("clean", code=0)
    newest = project.runs[-1]
    assert "Removed 2 runs" in project.run("clean", "--keep-runs", 1, code=0).out
    assert project.runs == [newest]
    assert len(project.run("history", "--json").json) == 1
