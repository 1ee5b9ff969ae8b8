"""Random edits, kills, reruns and resumes. `exp` must agree with a fresh `run`, and pay only for new inputs."""

import os
import random
import shutil
import time

import pytest
from support.reusing import foreseen

SEEDS = range(int(os.environ.get("HISTORY_SEEDS", 2)))
STEPS = 6
RUNS = 2
SANDBOXED_AGENT = """
import json, os, sys, urllib.request
given = " ".join([sys.stdin.read(), open("data").read(), open("given").read(), sys.argv[1]])
body = json.dumps({"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": given}]})
headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
address = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
urllib.request.urlopen(urllib.request.Request(address, body.encode(), headers))
open("result", "w").write(str(given.count("1") % 2))
"""
EVALUATIONS = """
    # Version {comment}.
    from app import agent
    environment = Environment("e", files={{"agent.py": Path("agent.py"), "data": Path("data")}})

    @evaluate("sandboxed", agent=command(["python3", "agent.py", "{argument}"], provider="anthropic"),
              environment=environment, runs={runs})
    async def _(c):
        await c.write_file("given", "{given}")
        await c.send("{prompt}")
        await c.upload(Path("hidden.sh"))
        assert bool(await c.exec("sh hidden.sh")) == bool({assertion})

    @evaluate("in process", agent=function(agent), runs={runs})
    async def _(c):
        expect((await c.send("{prompt}")).text.count("1") % 2).to_equal({assertion})
"""
APP = """
    from dotenv import dotenv_values

    def agent(prompt):
        return prompt + "{code}" + Path("prompt.txt").read_text() + dotenv_values(".env")["TONE"] + os.environ["MODE"]
"""
GIVEN = ("prompt", "data", "given", "argument")
KNOBS = (*GIVEN, "comment", "assertion", "hidden", "code", "file", "setting", "variable")


def write(project, knobs):
    project.evals(EVALUATIONS.format(runs=RUNS, **knobs))
    project.source("app.py", APP.format(**knobs))
    project.write("evals/data", str(knobs["data"]))
    project.write("evals/hidden.sh", f"grep -q {knobs['hidden']} result")
    project.write("prompt.txt", str(knobs["file"]))
    project.write(".env", f"TONE={knobs['setting']}")
    project.env["MODE"] = str(knobs["variable"])


def fresh_outcomes(project):
    """In a copy, so that it leaves nothing for `exp` to find."""
    copy = project.root.parent / "fresh"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(project.root, copy, ignore=shutil.ignore_patterns(".fairtrial"))
    return project.run("run", "--json", cwd=copy).outcomes


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_history(boxed, model, seed):
    chance, knobs = random.Random(seed), dict.fromkeys(KNOBS, 0)
    boxed.write("evals/agent.py", SANDBOXED_AGENT)
    boxed.source("experiments/main.py", "experiment = Experiment()")
    model.script = ["ok"]
    paid_for = set()
    for _ in range(STEPS):
        for knob in chance.sample(KNOBS, chance.choice([1, 1, 2])):
            knobs[knob] ^= 1
        write(boxed, knobs)
        given = tuple(knobs[name] for name in GIVEN)
        owed, before = RUNS * (given not in paid_for), model.answered
        upset = chance.choice(["none", "none", "kill", "stop", "rerun", "regrade"])
        if upset == "kill":
            process = boxed.start("exp", "main", "--concurrency", 1)
            time.sleep(chance.uniform(0.2, 0.7))
            process.kill()
            boxed.finish(process)
            owed += bool(owed)  # The attempt that was under way.
        elif upset == "stop":
            boxed.run("exp", "main", "--max-attempts", 1)
        elif upset == "rerun":
            owed += len(boxed.run("exp", "main", "--rerun", "--json").evaluations["sandboxed"]["cells"][0]["reruns"])
        elif upset == "regrade":
            boxed.run("regrade")
        if chance.random() < 0.5:
            assert "has a bug" not in boxed.run("exp", "--resume", "--max-attempts", 9).err

        said = [verb for actions in foreseen(boxed).values() for verb, _ in actions]
        result = boxed.run("exp", "main", "--json")
        assert model.answered - before <= owed, (knobs, upset, said)
        for verb, attempt in zip(said, result.attempts, strict=True):
            is_adopted = attempt["carriedFrom"] is not None
            assert is_adopted == (verb == "adopt")
            assert verb != "execute" or "regradedFrom" not in attempt
        assert result.outcomes == fresh_outcomes(boxed), (knobs, upset, said)
        assert set(result.outcomes) <= {"pass", "fail"}
        paid_for.add(given)
