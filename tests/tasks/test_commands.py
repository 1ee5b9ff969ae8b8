"""Tasks get what every evaluation gets: real agents, comparisons, resume, reuse, `check` and a clean end."""

import json
import os
import re
import subprocess

import pytest
from support import needs
from support.image import BUSYBOX, DEBIAN, PYTHON
from support.project import clean_env, wait_until
from support.tasks import ONLY_STEPS, SOLVE, run_tasks, step, told, write_task

CLAUDE = "claude-code:claude-sonnet-5"
SIDECAR = f"""
    services:
      main: {{volumes: [shared:/shared], depends_on: [web]}}
      web: {{image: {BUSYBOX}, command: sh -c 'echo right > /tmp/index.html; httpd -f -p 80 -h /tmp', expose: [80]}}
    volumes: {{shared: }}
"""
# It answers the three requests of an MCP client, whose ids are numbers.
MCP_SERVER = r"""
    while read -r line; do
        id=$(echo "$line" | grep -o '"id": *[0-9]*' | head -1)
        case $line in
        *'"initialize"'*) result='"protocolVersion":"2025-03-26","capabilities":{"tools":{}}'
            result=$result',"serverInfo":{"name":"s","version":"1"}';;
        *tools/list*) result='"tools":[{"name":"solve","inputSchema":{"type":"object"}}]';;
        *tools/call*) echo right > by-tool; result='"content":[]';;
        *) result=;;
        esac
        [ "$id" ] && echo "{\"jsonrpc\":\"2.0\",$id,\"result\":{$result}}"
    done
"""


def test_a_real_agent_solves_a_task_as_root(project, engine, model):
    toml = """
        [environment]
        skills_dir = "/skills"
        mcp_servers = [{name = "tools", transport = "stdio", command = "sh", args = ["/server.sh"]}]
    """
    files = {
        "instruction.md": "<!-- a canary, 26b5 -->\n\nWrite the answer.",
        "environment/server.sh": MCP_SERVER,
        "environment/SKILL.md": "---\nname: answering\ndescription: How the answer is spelled\n---\nAs right.",
    }
    lines = "COPY server.sh /\nCOPY SKILL.md /skills/answering/"
    check = "cmp answer by-tool; cat /etc/by-root"
    write_task(project, "t", toml, check=check, image=engine.get(DEBIAN), lines=lines, files=files)
    model.script = [("Bash", {"command": f"{SOLVE}; env > /etc/by-root"}), ("mcp__tools__solve", {}), "done"]
    [attempt] = run_tasks(project, engine, agent=CLAUDE).values()
    assert told(attempt) == "pass"
    assert attempt["turns"][0]["changed"] == ["answer", "by-tool"]
    sent = json.dumps([request.body for request in model.requests])
    assert "How the answer is spelled" in sent and "Write the answer." in sent and "26b5" not in sent
    assert not project.files_holding(model.env["ANTHROPIC_API_KEY"])


def test_each_step_is_a_new_conversation(project, docker, model):
    files = ONLY_STEPS | step("one", check="grep -c . log | grep 1") | step("two", check="grep -c . log | grep 2")
    write_task(project, "t", 'steps = [{name = "one"}, {name = "two"}]', image=docker.get(DEBIAN), files=files)
    model.script = [("Bash", {"command": "echo x >> log"}), "done"]
    [attempt] = run_tasks(project, docker, agent=CLAUDE).values()
    assert told(attempt) == "pass"
    assert [len(turn["toolCalls"]) for turn in attempt["turns"]] == [1, 1]
    assert "Do one." not in json.dumps(model.requests[-1].body)


def test_an_agent_that_kills_itself_is_graded(project, docker, model):
    write_task(project, "t", image=docker.get(DEBIAN))
    model.script = [("Bash", {"command": "kill -9 $PPID"}), "done"]
    [attempt] = run_tasks(project, docker, agent=CLAUDE, code=1).values()
    assert "The agent crashed: claude-code exited with 137" in told(attempt)


def test_an_experiment_runs_again_only_what_changed(project, docker):
    for name in "ab":
        write_task(project, name)
    project.evals("""
        task_folders(Path("../tasks"), agent=[reference(), noop()], sandbox=docker(), tags=["bench"])
    """)
    project.source("experiments/e.py", "experiment = Experiment()")
    assert project.run("exp", "e", "--json").outcomes == ["pass", "fail"] * 2
    project.edit("tasks/b/tests/test.sh", "= right", "= other")
    again = project.run("exp", "e", "--json")
    assert again.outcomes == ["pass", "fail", "fail", "fail"]
    assert [bool(attempt["carriedFrom"]) for attempt in again.attempts] == [True, True, False, False]
    assert "a task's tests may look at all of its container" in repr(project.run("regrade"))


def test_failed_and_resume_keep_the_tasks(project, docker):
    write_task(project, "half", test="echo 0.5 > /logs/verifier/reward.txt")
    write_task(project, "fails", solve="true")
    write_task(project, "unlucky", test="true")
    first = run_tasks(project, docker, "--pass-at", "0.5")
    assert [each["outcome"] for each in first.values()] == ["fail", "pass", "infra error"]
    [run] = project.runs
    assert "cannot change" in project.run("run", "--resume", run.name, "--pass-at", "1", code=2).err
    assert project.run("run", "--resume", run.name, "--json").outcomes == ["fail", "pass", "infra error"]
    assert list(project.run("run", "--failed", "--json").evaluations) == ["fails", "unlucky"]
    project.edit("tasks/fails/instruction.md", "Write", "Give")
    assert "fails" in project.run("run", "--resume", run.name, code=2).err


def test_check_and_checkout(project, docker):
    write_task(project, "sound")
    write_task(project, "lax", check="true")
    result = project.run("check", "--tasks", "tasks", code=1)
    assert "noop() passes" in result.out and "reference() fails" not in result.out
    project.run("check", "--tasks", "tasks", "sound", "--strict", code=0)
    run_tasks(project, docker, "sound", code=0)
    project.run("checkout", "latest/1", "out", code=0)
    assert project.lines("out/answer") == ["right"]
    assert project.run("shell", "latest/1", "-c", "pwd; cat answer", code=0).out == "/app\nright\n"


def test_a_kill_leaves_no_container_network_or_volume(project, engine):
    def left():
        label = f"--filter=label=fairtrial.owner={owner}"
        listings = [("ps", "--all"), ("network", "ls"), ("volume", "ls")]
        return [len(engine.ask(*words, "--quiet", label).stdout.split()) for words in listings]

    files = {"environment/docker-compose.yaml": SIDECAR}
    write_task(project, "t", solve="sleep 1000", image=engine.get(BUSYBOX), files=files)
    cache = project.own_cache()
    runner = project.start("run", "--tasks", "tasks", "--agent", "reference", "--engine", engine.name)
    labels = ["ps", "--format", '{{.Label "fairtrial.owner"}}' if engine.name == "docker" else "{{.Labels}}"]
    [owner, *_] = wait_until(lambda: re.findall(rf"[^\s:]+:{cache}[^\s\]]*", engine.ask(*labels).stdout))
    wait_until(lambda: left() == [2, 1, 1])
    runner.kill()
    wait_until(lambda: left() == [0, 0, 0])


def test_the_rewards_are_harbors(project, docker, own_docker, tmp_path):
    debian = docker.get(DEBIAN)
    write_task(project, "plain", image=debian)
    several = """echo "{\\"made\\": $(ls | wc -l), \\"style\\": 0.5}" > /logs/verifier/reward.json"""
    write_task(project, "several", image=debian, test=several)
    steps = 'steps = [{name = "one", min_reward = 0.5}, {name = "two"}]'
    files = ONLY_STEPS | step("one") | step("two", test="echo 0.25 > /logs/verifier/reward.txt")
    write_task(project, "steps", steps, image=debian, files=files)
    fetch = "exec 3<>/dev/tcp/web/80; echo -e 'GET / HTTP/1.0\\r\\n\\r' >&3; tail -1 <&3 > answer"
    files = {"environment/docker-compose.yaml": SIDECAR, "solution/solve.sh": f"#!/bin/bash\n{fetch}"}
    write_task(project, "sidecar", image=debian, files=files)

    programs = needs.harbor_programs()
    own_docker.add_compose(programs)
    for theirs, ours in (("oracle", "reference"), ("nop", "noop")):
        argv = [*own_docker.prefix, programs / "harbor", "run", "-p", "tasks", "-a", theirs, "-o", tmp_path / theirs]
        env = clean_env(**docker.env, HOME=str(tmp_path), HARBOR_TELEMETRY="0", LITELLM_LOCAL_MODEL_COST_MAP="True")
        subprocess.run(argv, cwd=project.root, env=env, check=True, capture_output=True)
        trials = [json.loads(file.read_text()) for file in (tmp_path / theirs).glob("*/*/result.json")]
        expected = {trial["task_name"]: trial["verifier_result"]["rewards"] for trial in trials}
        assert {name: each["scores"] for name, each in run_tasks(project, docker, agent=ours).items()} == expected
        assert expected["sidecar"] == {"reward": theirs == "oracle"}


@pytest.mark.parametrize("transport", ["streamable-http", "sse"])
def test_an_mcp_server_in_a_sidecar(project, docker, model, transport):
    toml = f"""
        [[environment.mcp_servers]]
        name = "tools"
        transport = "{transport}"
        url = "http://tools:8000/{transport}"
    """
    files = {
        "environment/server.py": (needs.REPO / "tests/support/http_mcp_server.py").read_text(),
        "environment/docker-compose.yaml": f"""
            services:
              tools:
                image: {docker.get(PYTHON)}
                command: python3 /server.py
                expose: [8000]
                volumes: [./server.py:/server.py:ro]
        """,
    }
    write_task(project, "t", toml, check="true", image=docker.get(DEBIAN), files=files)
    model.script = [("mcp__tools__lookup", {}), "done"]
    [attempt] = run_tasks(project, docker, agent=CLAUDE, code=0).values()
    assert attempt["turns"][0]["toolCalls"][0]["status"] == "done"
    assert "from the sidecar" in json.dumps(model.requests[-1].body)


def test_tasks_and_services_in_typescript(project, docker):
    write_task(project, "half", test="wget -qO /logs/verifier/reward.txt http://localhost:8000/half")
    project.write(
        "evals/a.eval.ts",
        """
        import { Service, defineEnvironment, docker, path, reference, taskFolders } from 'fairtrial'

        const web = new Service('echo 0.5 > /tmp/half; httpd -f -p 8000 -h /tmp', { port: 8000 })
        const environment = defineEnvironment('web', { services: { web } })
        taskFolders(path('../tasks'), { agent: reference(), sandbox: docker(), environment, passAt: 0.5 })
    """,
    )
    assert project.run("run", "--json", code=0).attempts[0]["scores"] == {"reward": 0.5}


@pytest.mark.parametrize("ending", ["kill", "timeout"])
def test_a_build_that_is_cut_short_leaves_nothing_running(project, engine, ending):
    def is_building():
        return subprocess.run(["pgrep", "--full", f"^sleep {seconds}"], capture_output=True).returncode == 0

    seconds = 10**6 + os.getpid()
    limit = "[environment]\nbuild_timeout_sec = 6" if ending == "timeout" else ""
    write_task(project, "t", limit, image=engine.get(BUSYBOX), lines=f"RUN trap '' TERM; sleep {seconds}; true")
    runner = project.start("run", "--tasks", "tasks", "--agent", "reference", "--engine", engine.name)
    wait_until(is_building)
    if ending == "kill":
        runner.kill()
    wait_until(lambda: not is_building())
    wait_until(lambda: str(seconds) not in engine.ask("ps", "--all", "--no-trunc").stdout)
