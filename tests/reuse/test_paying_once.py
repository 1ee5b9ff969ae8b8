"""Reruns, resumes, kills and two commands at once: no bias, and no attempt paid for twice."""

import pytest
from support.project import wait_until
from support.reusing import foreseen, verbs


@pytest.fixture
def project(project):
    project.write("prompt.txt", "one")
    project.evals("""
        import random

        async def coin(prompt, ctx):
            note(Path("prompt.txt").read_text(), "../calls")
            while Path("../hold").exists():
                await asyncio.sleep(0.01)
            is_lucky = Path("../lucky").exists() or Path("override.toml").exists()
            return "heads" if ctx.n % 2 or is_lucky else "tails"

        @evaluate("flips", agent=function(coin), gate=False)
        async def _(c):
            expect(await c.send("Flip.")).to_equal("heads")
    """)
    project.source("experiments/main.py", "experiment = Experiment(runs=20)")
    return project


def calls(project):
    return len(project.lines("../calls"))


def test_rates_and_effects_use_first_tries(project):
    project.source("experiments/main-twin.py", "experiment = Experiment(runs=20)")
    project.run("exp", "mai", code=0)
    project.write("../lucky", "")
    assert verbs(project, "--rerun")["flips"] == " ".join(["adopt execute"] * 10)
    result = project.run("exp", "main", "--rerun", "--json", code=0)
    [cell] = result.evaluations["flips"]["cells"]
    assert (cell["passRate"], [each["outcome"] for each in cell["reruns"]]) == (0.5, ["pass"] * 10)
    assert cell["reruns"][0]["rerunOf"] == cell["attempts"][1]["id"]
    assert "10 of 10 passed on a second try" in project.run("show").out
    assert "rerun of" in project.run("trace", cell["reruns"][0]["id"], code=0).out

    [comparison] = project.run("exp", "mai", "--json", code=0).evaluations["flips"]["comparisons"]
    assert (comparison["lift"], calls(project)) == (0, 50)
    assert project.run("query", "SELECT pass_rate FROM pass_rates", "--json").json == [{"pass_rate": 0.5}] * 2


def test_rerun_all_puts_every_earlier_attempt_aside_even_if_it_stops(project):
    project.run("exp", "main", code=0)
    project.write("../lucky", "")
    project.run("exp", "main", "--rerun", "all", "--max-attempts", 5, code=3)
    assert project.run("exp", "main", "--json", code=0).outcomes == ["pass"] * 20
    project.run("run", "--resume", code=0)
    assert calls(project) == 40


def test_two_at_once_pay_once(project):
    project.write("../hold", "")
    first = project.start("exp", "main")
    wait_until(lambda: calls(project))
    second = project.start("exp", "main")
    assert "waiting for another fairtrial process" in second.stdout.readline()
    (project.root / "../hold").unlink()
    for process in (first, second):
        project.finish(process, code=0)
    assert calls(project) == 20


def test_a_resume_adopts_what_a_later_run_has_done(project):
    project.run("exp", "main", "--max-attempts", 5, code=3)
    project.run("exp", "main", code=0)
    assert len(project.run("exp", "--resume", "--json", code=0).outcomes) == calls(project) == 20


def test_a_kill_in_the_middle_of_adopting_loses_nothing(project):
    for _ in range(2):
        project.run("exp", "main", code=0)
    journal = project.runs[1] / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 3])
    project.run("exp", "--resume", code=0)
    assert calls(project) == 20


def test_a_damaged_line_costs_one_attempt(project):
    project.run("exp", "main", code=0)
    journal = project.runs[0] / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[7] = b"#" * 30 + lines[7][30:]
    journal.write_bytes(b"".join(lines))
    project.run("exp", "main", code=0)
    assert calls(project) == 21


def test_damage_to_the_record_of_the_inputs_is_doubt(project):
    project.run("exp", "main", code=0)
    (project.runs[0] / "inputs-1.jsonl").write_text("{\n")
    assert {verb for verb, _ in foreseen(project)["flips"]} == {"execute"}


@pytest.mark.parametrize("command", ["run --runs 20", "exp main"])
def test_a_resume_refuses_another_agent_by_name(project, command):
    project.env["APP_MODEL"] = "big"
    project.write("notes.txt", "Started on Friday.")
    project.run(*command.split(), "--max-attempts", 5, code=3)
    project.write("prompt.txt", "two")
    assert "a/flips: prompt.txt changed" in project.run("run", "--resume", code=2).err
    project.write("prompt.txt", "one")
    project.write("override.toml", "tone = 2")
    assert "override.toml changed" in project.run("run", "--resume", code=2).err
    (project.root / "override.toml").unlink()
    assert "the variable APP_MODEL changed" in project.run("run", "--resume", env={"APP_MODEL": "small"}, code=2).err

    project.edit("evals/a.eval.py", "import random", "import random  # A comment.")
    project.write("notes.txt", "Resume on Monday.")
    project.run("run", "--resume", "--max-attempts", 15, env={"A_NEW_SHELLS": "own"}, code=0)
    assert project.lines("../calls") == ["one"] * 20


def test_a_dry_run_knows_when_a_comparison_is_already_decided(project):
    project.evals("""
        sides = Compare(control=function(lambda prompt: "", id="no"), variants=[function(echo)])

        @evaluate("differs", compare=sides, runs=until_decided(max=6))
        async def _(c):
            assert await c.send("yes")
    """)
    project.source("experiments/main.py", "experiment = Experiment()")
    project.run("exp", "main", code=0)
    assert verbs(project)["differs"].split() == (["adopt"] * 4 + ["skip"] * 2) * 2
