"""A task that cannot be run as written is named, with the cause, before anything is spent."""

import pytest
from support.tasks import run_tasks, told, write_task

COMPOSE = "environment/docker-compose.yaml"
REFUSED = {
    "syntax": ("[agent\n", {}, "task.toml: this is not valid TOML"),
    "unknown": ("[agent]\ntimeout = 5", {}, "timeout"),
    "type": ('[verifier]\ntimeout_sec = "soon"', {}, "verifier.timeout_sec"),
    "gpus": ("[environment]\ngpus = 1", {}, "`gpus` is not supported"),
    "tpu": ('[environment.tpu]\ntype = "v4"', {}, "`tpu` is not supported"),
    "os": ('[environment]\nos = "windows"', {}, '`os` = "windows" is not supported'),
    "schema": ('schema_version = "2.0"', {}, "`schema_version` 2.0 is not supported"),
    "variable": ('[verifier.env]\nK = "${HOME}"', {}, "pass --allow-env HOME"),
    "private": ('[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["10.0.0.0/8"]', {}, "which is private"),
    "step": ('[[steps]]\nname = "a"', {}, "it has no steps/a/instruction.md"),
    "no tests": ("", {"tests/test.sh": None}, "it has no tests/test.sh"),
    "no image": ("", {"environment/Dockerfile": None}, "neither `docker_image` nor environment/Dockerfile"),
    "no solution": ("", {"solution/solve.sh": None}, "no solution/solve.sh"),
    "no toml": ("", {"task.toml": None}, "task.toml cannot be read"),
    "privileged": ("", {COMPOSE: "services: {main: {privileged: true}}"}, "privileged"),
    "mount": ("", {COMPOSE: "services: {main: {volumes: ['../tests:/t']}}"}, "../tests is outside"),
    "compose variable": ("", {COMPOSE: "services: {main: {environment: [HOME]}}"}, "pass --allow-env HOME"),
}


def test_every_refusal_is_told_at_once(project, docker):
    write_task(project, "fine")
    for name, (toml, files, _) in REFUSED.items():
        write_task(project, name, toml, files=files)
    write_task(project, "link", files={"instruction.md": None})
    (project.root / "tasks/link/instruction.md").symlink_to(project.write("private.txt", "of the host"))
    lines = project.run("run", "--tasks", "tasks", "--agent", "reference", code=2).err.splitlines()
    for name, (_, _, cause) in REFUSED.items():
        assert any(line.startswith(f"  tasks/{name}: ") and cause in line for line in lines), (name, lines)
    assert any(line.startswith("  tasks/link: a link in it leads out") for line in lines)
    assert not project.runs
    assert list(run_tasks(project, docker, "--skip-refused", code=0)) == ["fine"]
    assert list(run_tasks(project, docker, "fine", code=0)) == ["fine"]


def test_a_failed_build_or_a_missing_image_costs_only_its_task(project, docker):
    write_task(project, "fine")
    write_task(project, "build", lines="RUN echo no compiler; exit 9")
    # Nothing listens there, in the engine's own namespace.
    write_task(project, "pull", '[environment]\ndocker_image = "127.0.0.1:1/gone"')
    write_task(project, "user", '[agent]\nuser = "nobody"')
    write_task(project, "shell", lines='RUN ["rm", "/bin/sh"]')
    attempts = run_tasks(project, docker, code=3)
    assert told(attempts.pop("fine")) == "pass"
    causes = {
        "build": ["build/environment/Dockerfile could not be built", "no compiler"],
        "pull": ["The image 127.0.0.1:1/gone could not be pulled"],
        "user": ["no user named nobody"],
        "shell": ["has no /bin/sh"],
    }
    for name, attempt in attempts.items():
        assert attempt["outcome"] == "infra error" and all(each in told(attempt) for each in causes[name]), attempt


def test_an_agent_that_the_image_cannot_run_costs_no_call(project, docker, model):
    write_task(project, "busybox")
    [attempt] = run_tasks(project, docker, agent="claude-code:claude-sonnet-5", code=3).values()
    assert "cannot run claude-code. It needs glibc" in told(attempt)
    assert not model.requests


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--tasks", "gone"], "does not exist"),
        (["--tasks", "evals"], "There is no task.toml in or under"),
        (["--pass-at", "0.5"], "--pass-at goes with --tasks"),
        (["--tasks", "tasks", "--pass-at", "nan"], "must be a number"),
    ],
)
def test_bad_options(project, words, message):
    project.evals("")
    write_task(project, "fine")
    assert message in project.run("run", "--agent", "noop", *words, code=2).err
