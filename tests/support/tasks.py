"""Writes task folders."""

from support.image import BUSYBOX

SOLVE = "echo right > answer"
CHECK = '[ "$(cat answer)" = right ]'


def rewarding(check):
    """A test script that gives 1 when the shell lines succeed."""
    return f"(set -ex\n{check}\n)\necho $(($? == 0)) > /logs/verifier/reward.txt"


def write_task(project, name, toml="", solve=SOLVE, check=CHECK, test=None, image=BUSYBOX, lines="", files=None):
    """`lines` end its Dockerfile, and `files` are laid over the rest. A file that is None is left out."""
    parts = {
        "task.toml": toml,
        "instruction.md": "Write the answer.\n",
        "environment/Dockerfile": f"FROM {image}\nWORKDIR /app\n{lines}\n",
        "solution/solve.sh": script(solve),
        "tests/test.sh": script(test or rewarding(check)),
    }
    for path, content in (parts | (files or {})).items():
        if content is not None:
            project.write(f"tasks/{name}/{path}", content)


def script(lines):
    return lines and f"#!/bin/sh\n{lines}\n"


def step(name, solve=SOLVE, check=CHECK, test=None):
    return {
        f"steps/{name}/instruction.md": f"Do {name}.\n",
        f"steps/{name}/solution/solve.sh": script(solve),
        f"steps/{name}/tests/test.sh": script(test or rewarding(check)),
    }


ONLY_STEPS = dict.fromkeys(["instruction.md", "solution/solve.sh", "tests/test.sh"])


def run_tasks(project, engine, *options, agent="reference", **settings):
    """Each task's attempt, by its name."""
    words = ["run", "--tasks", "tasks", "--engine", engine.name, "--agent", agent, "--json", *options]
    result = project.run(*words, **settings)
    assert result.code != 2, repr(result)
    return {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items() if each["cells"]}


def told(attempt):
    """Its outcome, with all that it says of why."""
    failed = (each["message"] for each in attempt["assertions"] if each["status"] != "passed")
    return " ".join([attempt["outcome"], attempt.get("error", {}).get("message", ""), *failed]).strip()


def all_pass(attempts):
    others = {name: told(each) for name, each in attempts.items() if each["outcome"] != "pass"}
    assert attempts and not others, others
