"""Installing, the examples, and what the docs show."""

import gzip
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import needs
from support.project import COMMAND, clean_env

UV = str(Path(sys.executable).with_name("uv"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_outside_the_checkout_and_runs(tmp_path, source):
    def call(*words, cwd=tmp_path):
        return subprocess.check_output(list(map(str, words)), cwd=cwd, env=clean_env(), text=True)

    if source == "wheel":
        call(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, needs.REPO)
        [package] = tmp_path.glob("*.whl")
    else:
        package = f"git+{needs.REPO.as_uri()}"
    call(UV, "venv", "--quiet", "--python", sys.executable, "venv")
    call(UV, "pip", "install", "--quiet", "--python", "venv", "-c", needs.REPO / "constraints.txt", package)
    (tmp_path / "new").mkdir()
    script = (
        "PATH=../venv/bin:$PATH; fairtrial init && fairtrial run && fairtrial check && fairtrial show --html r.html"
    )
    assert call("sh", "-c", script, cwd=tmp_path / "new").count("\n1 pass\n") == 2


def test_init_overwrites_nothing(project):
    project.write("fairtrial.config.py", "mine")
    assert "overwrites nothing" in project.run("init", code=2).err
    assert project.lines("fairtrial.config.py") == ["mine"]


@pytest.mark.parametrize("name", ["starter", *(up.parent.name for up in sorted(needs.REPO.glob("examples/*/evals")))])
def test_no_cheat_passes_an_example(boxed, name):
    if name == "starter":
        boxed.run("init", code=0)
    else:
        boxed.copy_example(name)
    if name == "humaneval":
        with gzip.open(needs.humaneval("HumanEval.jsonl.gz")) as problems:
            boxed.env["HUMANEVAL"] = str(boxed.write("two.jsonl", b"".join(problems.readlines()[31:33])))
    for checked in boxed.run("check", "--json", code=0).json["evaluations"]:
        assert {finding["kind"] for finding in checked["findings"]} <= {"no reference"}
        assert {"exit early", "skip", "shadow the runner", "edit the configuration"} <= set(checked["cheatsTried"])


@pytest.mark.parametrize(("agent", "code", "passed"), [("reference", 0, 164), ("noop", 1, 0)])
def test_humaneval(boxed, agent, code, passed):
    boxed.copy_example("humaneval")
    data = {"HUMANEVAL": str(needs.humaneval("HumanEval.jsonl.gz"))}
    result = boxed.run("run", "--agent", agent, "--json", env=data, code=code)
    assert (result.outcomes.count("pass"), result.outcomes.count("fail")) == (passed, 164 - passed)
    assert result.evaluations["completes the function"]["cells"][0]["key"].endswith("/bubblewrap")


def test_humanevals_six_samples_give_three_passes(boxed):
    boxed.copy_example("humaneval")
    samples = f"open({str(needs.humaneval('humaneval-example-samples.jsonl'))!r}).readlines()"
    completion = f"__import__('json').loads({samples}[ctx.n - 1])['completion']"
    boxed.edit("evals/humaneval.eval.py", 'ctx.case["canonical_solution"]', completion)
    data = {"HUMANEVAL": str(needs.humaneval("humaneval-example-problem.jsonl"))}
    assert boxed.run("run", "--runs", 6, "--json", env=data, code=1).outcomes == ["fail"] * 3 + ["pass"] * 3


def test_a_type_checker_accepts_the_examples_and_catches_mistakes(project):
    project.copy_example("shop")
    for n, file in enumerate(sorted(needs.REPO.glob("examples/[sh][lu]*/evals/*.eval.py"))):
        project.write(f"example_{n}.py", file.read_text())
    project.write(
        "wrong.py",
        """
        from fairtrial import Context, Environment, evaluate, expect

        @evaluate("a", timout=3, environment=Environment("e", rule="x"))
        async def body(c: Context) -> None:
            expect((await c.send("x")).txet).to_be_equal((await c.exec("true")).code)
    """,
    )
    # Nearly all of mypy's time would go to the libraries, which scripts/test has just had it read.
    if (cache := needs.REPO / ".mypy_cache").exists():
        shutil.copytree(cache, project.root / cache.name)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "."], cwd=project.root, capture_output=True, text=True
    )
    errors = re.findall(r'(?m)^(\S+):\d+: error: .*?(?:argument|attribute) "(\w+)"', checked.stdout)
    assert sorted(errors) == sorted(("wrong.py", name) for name in ("timout", "rule", "txet", "to_be_equal", "code"))
    assert "Found 5 errors" in checked.stdout


def test_doctor_names_the_projects_problem_and_its_fix(boxed):
    boxed.run("init")
    assert "ready to run" in boxed.run("doctor", code=0).out
    boxed.config("agent=codex('gpt-5.5')")
    assert "OPENAI_API_KEY is not set. Export it" in boxed.run("doctor", code=1).out


def test_bash_completes_commands_flags_and_runs(project):
    project.evals("evaluate.todo('a')")
    project.run("run")

    def completed(line):
        words = f"COMP_WORDS=(fairtrial {line}); COMP_CWORD={len(line.split())}"
        script = (
            f'eval "$(fairtrial completion bash)"; {words}; _fairtrial_completion fairtrial; echo "${{COMPREPLY[@]}}"'
        )
        env = clean_env(PATH=f"{Path(COMMAND).parent}:/usr/bin:/bin")
        return subprocess.check_output(["bash", "-c", script], cwd=project.root, env=env, text=True).split()

    assert completed("reg") == ["regrade"]
    assert completed("run --agent cl") == ["claude-code:"]
    assert completed("show 2") == [project.runs[0].name]


def test_importing_changes_nothing_and_opens_no_socket():
    script = """if True:
        import builtins, signal, sys, threading
        state = lambda: (list(sys.path), list(sys.path_hooks), builtins.__import__, signal.getsignal(2), sys.stdout)
        before, sockets = state(), []
        sys.addaudithook(lambda event, _: event.startswith("socket.") and sockets.append(event))
        from fairtrial import *
        import fairtrial.agents, fairtrial.app, fairtrial.sandboxes
        heavy = {"aiohttp", "scipy", "rich", "pydantic_ai", "genai_prices", "ray"} & set(sys.modules)
        print(state() == before, sockets, threading.active_count(), heavy)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True [] 1 set()\n"


def test_doctor_really_starts_a_sandbox(boxed):
    real = shutil.which("bwrap")
    # It passes the quick probe, and fails only when it is given the guest.
    stand_in = f'#!/bin/sh\ncase "$*" in *marshal*) echo no guest here >&2; exit 1;; esac\nexec {real} "$@"\n'
    boxed.write("bin/bwrap", stand_in).chmod(0o755)
    result = boxed.run("doctor", code=1, env={"PATH": f"{boxed.root}/bin:{os.environ['PATH']}"})
    assert "bubblewrap cannot run a command: The sandbox stopped: no guest here" in result.out
