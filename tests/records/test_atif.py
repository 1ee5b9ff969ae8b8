"""`fairtrial export --atif`. Starting a CLI and importing Harbor are what cost, so the tests share their runs."""

import gzip
import json
import shutil
import signal
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import needs, wires
from support.atif import all_metrics, harbors_verdicts, outline, read_folder, results_of, steps_from
from support.clis import CLIS, ready
from support.model import KEY, Model, Status
from support.plays import Plays
from support.project import Project, wait_until

pytestmark = pytest.mark.xdist_group("atif")

CLI_EVALS = """
from fairtrial.agents.registry import named_agent

for name, agent in AGENTS.items():
    @evaluate(name, agent=named_agent(agent), egress="deny-all")
    async def _(c, name=name.replace("-", "_")):
        assert await c.send(f"PLAY:{name}")
        assert await c.send(f"PLAY:{name}_again")
"""
OWN_EVALS = """
import pydantic_ai as pai
from fairtrial.core.turns import Message
from own_agent import ask, converse

def talks(prompt, ctx):
    route = ctx.model("anthropic")
    messages = [{"role": "user", "content": prompt}]
    def run_tool(name, given):
        return None if name == "refund" else f"{name} says {os.environ['ANTHROPIC_API_KEY']}"
    answer = converse(route.base_url, route.api_key, messages, run_tool)
    if isinstance(answer, dict):
        time.sleep(60)
    return answer.upper()

def titles(prompt, ctx):
    route = ctx.model("anthropic")
    ask(route.base_url, route.api_key, [{"role": "user", "content": "title"}], tools=[])
    answer = ask(route.base_url, route.api_key, [{"role": "user", "content": prompt}])["text"]
    return Reply(answer, transcript=[Message("assistant", answer)])

def reports(prompt):
    calls = [ToolCall("patch", "*** text", "ok", id="same"), ToolCall("sum", [1, 2], "3", id="same"), ToolCall("now")]
    calls.append(ToolCall("search", {"for": "x"}, "found", agent="scout"))
    usage = Usage(input_tokens=1, cache_read_tokens=20, cache_write_tokens=300, output_tokens=4, reasoning_tokens=50)
    transcript = [Message("reasoning", "hmm"), *(Message("tool", tool_call=call) for call in calls)]
    return Reply("reported", transcript=[*transcript, Message("assistant", "reported")], usage=usage)

def asks_first(prompt, ctx):
    if ctx.history:
        return Reply("sent", tool_calls=[ToolCall("mail", {"to": "a"}, "gone", id="1")])
    return Reply(interrupt={"may": "I?"}, tool_calls=[ToolCall("mail", {"to": "a"}, status="pending", id="1")])

async def sleeps(prompt):
    await asyncio.sleep(60)

clerk = pai.Agent("openai-chat:gpt-4o", name="judge")

async def consult(question: str) -> str:
    return (await clerk.run(question)).output

framework = pydantic_ai(pai.Agent("openai-chat:gpt-4o", instructions="Be kind.", tools=[consult]))

@evaluate("talks", agent=function(talks), judge=Judge(model="anthropic:claude-sonnet-5"))
async def _(c):
    await c.send("look")
    c.score("style", 0.5)
    expect(await c.judge("Is it kind?")).to_pass()

@evaluate("stalls", agent=function(talks), timeout="4s")
async def _(c):
    await c.send("stall")

@evaluate("sleeps", agent=function(sleeps), timeout="0.2s")
async def _(c):
    await c.send("wake up")

@evaluate("asks first", agent=function(asks_first))
async def _(c):
    await c.send("mail it")
    assert await c.resume(True)

@evaluate("no turn", agent=function(echo))
async def _(c):
    expect(1).to_equal(1)

program = command(["python3", "own_agent.py"], provider="anthropic")
environment = Environment("own", files={"own_agent.py": Path("../own_agent.py")})

@evaluate("command", agent=program, environment=environment)
async def _(c):
    assert await c.send("run")

OTHERS = {"titles": function(titles), "reports": function(reports), "noop": noop(), "framework": framework}
for name, agent in OTHERS.items():
    @evaluate(name, agent=agent)
    async def _(c, name=name):
        expect((await c.send(name)).stop).to_equal("end")
"""
SIMPLE = """
@evaluate("echoes", agent=function(echo), runs=3)
async def _(c):
    expect(await c.send("long " * 1000)).to_contain("long")
"""


def own_script(request):
    if "final_result" in request.text:
        return "final_result", {"reason": "It is.", "passed": True}
    messages = [each for each in request.body["messages"] if each["role"] != "system"]
    first_steps = {
        "look": ("lookup", {"order": 7}),
        "stall": ("refund", {"order": 7}),
        "run": ("bash", {"command": "echo hi"}),
        "title": "A title",
        "framework": ("consult", {"question": "Is it so?"}),
    }
    return first_steps.get(messages[0]["content"], "done") if len(messages) == 1 else "done"


def exported(project, result, out):
    printed = project.run("export", "--atif", out, code=0).out
    trajectories = read_folder(out)
    attempts = {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}
    by_name = {name: trajectories.get(attempt["id"]) for name, attempt in attempts.items()}
    return SimpleNamespace(project=project, attempts=attempts, trajectories=by_name, printed=printed, folder=out)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """All that is exported below it goes to Harbor, after the last test."""
    folder = tmp_path_factory.mktemp("exports")
    yield folder
    files = sorted(folder.rglob("*.json"))
    wrong = folder / "wrong.txt"
    wrong.write_text(files[0].read_text().replace('"step_id": 1', '"step_id": 7'))
    *verdicts, control = harbors_verdicts([*files, wrong])
    assert verdicts == ["valid"] * len(files)
    assert "step_id" in control


def plays_of(name):
    cli, key = CLIS[name], name.replace("-", "_")
    plays = {key: [cli.shell("echo going wrong; exit 3"), "first answer"], f"{key}_again": ["second answer"]}
    if cli.delegate:
        children = [f"{key}_one", f"{key}_two"]
        for child in children:
            plays[child] = [cli.shell(f"echo from {child}"), cli.report]

        def once_both_report(request):
            # Codex does not wait for its sub-agents.
            wait_until(lambda: not any(plays[child] for child in children))
            return cli.shell("sleep 0.3")

        plays[key][1:1] = [[cli.delegate(f"PLAY:{child}") for child in children], once_both_report]
    return plays


@pytest.fixture(scope="module")
def clis(tmp_path_factory, exports):
    project = ready(Project(tmp_path_factory.mktemp("clis") / "project"))
    project.evals(f"AGENTS = { ({name: CLIS[name].agent for name in CLIS}) }\n{CLI_EVALS}")
    with closing(Plays()) as model:
        for name in CLIS:
            model.plays |= plays_of(name)
        project.env |= model.env
        try:
            result = project.run("run", "--json", "--concurrency", 4, code=0, timeout=480)
        finally:
            project.end_processes()
    return exported(project, result, exports / "clis")


@pytest.fixture(scope="module")
def own(tmp_path_factory, exports):
    needs.program("bwrap")
    project = Project(tmp_path_factory.mktemp("own") / "project")
    shutil.copy(needs.REPO / "tests/support/own_agent.py", project.root)
    project.evals(OWN_EVALS)
    refusals = [Status(529, {"retry-after": "0"})]

    def script(request):
        return refusals.pop() if refusals and '"look"' in request.text else own_script(request)

    def chat_with_reasoning(body, text, call, chat=wires.chat):
        reply = chat(body, text, call)
        reply["choices"][0]["message"]["reasoning_content"] = "Let me see."
        return reply

    with closing(Model()) as model, pytest.MonkeyPatch.context() as patch:
        patch.setattr(wires, "chat", chat_with_reasoning)
        model.script = script
        project.env |= model.env
        try:
            result = project.run("run", "--json", "--concurrency", 4, code=1)
        finally:
            project.end_processes()
    return exported(project, result, exports / "own")


def check_arithmetic(trajectory, usage):
    totals = trajectory["final_metrics"]
    expected = {
        "prompt_tokens": usage["inputTokens"] + usage["cacheReadTokens"] + usage["cacheWriteTokens"],
        "completion_tokens": usage["outputTokens"] + usage["reasoningTokens"],
        "cached_tokens": usage["cacheReadTokens"],
        "cost_usd": usage["usd"],
    }
    for name, value in expected.items():
        assert totals.get(f"total_{name}") == (value or None)
        assert sum(each.get(name, 0) for each in all_metrics(trajectory)) == pytest.approx(value or 0)
    assert "unattributed" not in str(totals)
    assert totals["total_steps"] == len(trajectory["steps"])


@pytest.mark.parametrize("name", CLIS)
def test_a_cli_has_a_step_for_each_model_call(clis, name):
    trajectory, cli = clis.trajectories[name], CLIS[name]
    check_arithmetic(trajectory, clis.attempts[name]["usage"])
    expected = ["system", "user", *["agent"] * (4 if cli.delegate else 2), "user", "agent"]
    assert outline(trajectory)[-2:] == [("user", f"PLAY:{name.replace('-', '_')}_again"), ("agent", "second answer")]
    first, *later = (step["source"] for step in trajectory["steps"])
    # On a busy machine Gemini CLI may list a skill of its own only in the second turn, which is a new system step.
    assert [first, *(source for source in later if source != "system" or name != "gemini-cli")] == expected
    assert len(trajectory["steps"][0]["message"]) > 200

    steps = steps_from("agent", trajectory)
    counts = {tuple(step["metrics"][f"{kind}_tokens"] for kind in ("prompt", "cached", "completion")) for step in steps}
    assert counts == {(100, 20, 10)}
    assert "first answer" in [step["message"] for step in steps]
    [call], [result] = steps[0]["tool_calls"], results_of(steps[0])
    tool, given = cli.shell("echo going wrong; exit 3")
    assert (call["function_name"], call["arguments"]) == (tool, given if isinstance(given, dict) else {"input": given})
    assert "going wrong" in result["content"]
    [ending] = steps[0]["extra"]["inner_calls"] if name == "codex-scripts" else [call["extra"]]
    assert (ending["status"], ending["exit_code"]) == ("failed", 3)


@pytest.mark.parametrize("name", [name for name in CLIS if CLIS[name].delegate])
def test_parallel_sub_agents_have_a_trajectory_each(clis, name):
    trajectory = clis.trajectories[name]
    children = {each["trajectory_id"]: each for each in trajectory["subagent_trajectories"]}
    assert len(children) == 2
    for result, which in zip(results_of(steps_from("agent", trajectory)[1]), ["one", "two"], strict=True):
        [reference] = result["subagent_trajectory_ref"]
        child = children[reference["trajectory_id"]]
        work, _report = steps_from("agent", child)
        assert f"from {name.replace('-', '_')}_{which}" in results_of(work)[0]["content"]
        assert child["final_metrics"]["total_prompt_tokens"] == 200


def test_the_totals_are_each_attempts_own(own):
    for name, trajectory in own.trajectories.items():
        if name != "no turn":
            check_arithmetic(trajectory, own.attempts[name]["usage"])
    assert own.trajectories["no turn"] is None
    assert "Wrote 9 trajectory files" in own.printed
    assert "Left out 1 attempt with no turn" in own.printed


def test_a_function_that_calls_a_model(own):
    trajectory = own.trajectories["talks"]
    assert outline(trajectory) == [
        ("system", "Be brief."),
        ("user", "look"),
        ("agent", "", ("lookup", "lookup says [masked]")),
        ("agent", "done"),
        ("agent", "DONE"),
    ]
    assert own.attempts["talks"]["judgeUsage"]["inputTokens"] == 80
    assert trajectory["final_metrics"]["total_prompt_tokens"] == 200
    assert trajectory["final_metrics"]["extra"]["outside_steps"] == {"failed_tries": {"calls": 1}}
    facts = trajectory["extra"]
    assert (facts["outcome"], facts["scores"], facts["evaluation"]) == ("pass", {"style": 0.5}, "a/talks")
    assert not any(KEY in path.read_text() for path in own.folder.iterdir())


def test_a_side_call_counts_and_is_no_step(own):
    trajectory = own.trajectories["titles"]
    assert outline(trajectory)[1:] == [("user", "titles"), ("agent", "done")]
    side = trajectory["final_metrics"]["extra"]["outside_steps"]["side_calls"]
    assert (side["calls"], side["prompt_tokens"]) == (1, 100)


def test_a_command_and_a_framework(own):
    assert outline(own.trajectories["command"])[1:] == [
        ("user", "run"),
        ("agent", "", ("bash", "hi")),
        ("agent", "done"),
    ]
    trajectory = own.trajectories["framework"]
    expected = [("system", "Be kind."), ("user", "framework"), ("agent", "", ("consult", "done")), ("agent", "done")]
    assert outline(trajectory) == expected
    assert [step["reasoning_content"] for step in steps_from("agent", trajectory)] == ["Let me see."] * 2
    [child] = trajectory["subagent_trajectories"]
    assert (child["agent"]["name"], outline(child)) == ("judge (sub-agent)", [("user", "Is it so?"), ("agent", "done")])
    assert results_of(trajectory["steps"][2])[0]["subagent_trajectory_ref"] == [
        {"trajectory_id": child["trajectory_id"]}
    ]


def test_an_agent_that_only_reports_what_it_did(own):
    trajectory = own.trajectories["reports"]
    steps = steps_from("agent", trajectory)
    calls = [call for step in steps for call in step.get("tool_calls", [])]
    assert [call["arguments"] for call in calls] == [{"input": "*** text"}, {"input": [1, 2]}, {}]
    assert len({call["tool_call_id"] for call in calls}) == 3
    assert (steps[0]["reasoning_content"], steps[-1]["message"]) == ("hmm", "reported")
    extra = {"cache_write_tokens": 300, "reasoning_tokens": 50}
    assert steps[-1]["metrics"] == {"prompt_tokens": 321, "cached_tokens": 20, "completion_tokens": 54, "extra": extra}
    assert outline(trajectory["subagent_trajectories"][0]) == [("agent", "", ("search", "found"))]


def test_turns_that_do_nothing_stop_to_ask_or_time_out(own):
    idle, asks, stalls, sleeps = (own.trajectories[name] for name in ("noop", "asks first", "stalls", "sleeps"))
    assert (outline(idle), idle["final_metrics"]) == ([("user", "noop"), ("agent", "")], {"total_steps": 2})
    assert outline(asks)[2:] == [("user", "true"), ("agent", "", ("mail", "gone")), ("agent", "sent")]
    assert asks["extra"]["turns"][0]["interrupt"] == {"may": "I?"}
    assert outline(stalls)[-1] == ("agent", "", ("refund", None))
    assert outline(sleeps) == [("user", "wake up")]
    assert (sleeps["notes"], sleeps["extra"]["error"]["cause"]) == ("Turn 1 was cut short.", "timeout")


def test_a_regrade_has_the_same_steps(own, exports):
    again = exported(own.project, own.project.run("regrade", "--json", code=1), exports / "regraded")
    for name in ("titles", "stalls", "command", "framework", "reports"):
        before, after = own.trajectories[name], again.trajectories[name]
        assert outline(after) == outline(before)
        assert after["final_metrics"] == before["final_metrics"], name
        assert after["extra"]["regraded_from"] == before["trajectory_id"]


def test_an_adopted_attempt_has_the_same_steps(project, exports):
    project.evals(SIMPLE.replace("agent=function(echo), ", ""))
    project.source("experiments/one.py", "experiment = Experiment(agent=function(echo))")
    project.run("exp", "one", code=0)
    result = project.run("exp", "one", "--json", code=0)
    trajectory = exported(project, result, exports / "adopted").trajectories["echoes"]
    assert trajectory["extra"]["carried_from"] == f"{project.runs[0].name}/1"
    assert outline(trajectory) == [("user", "long " * 1000), ("agent", "long " * 1000)]


def test_an_interrupted_run(project, exports):
    project.evals("""
        async def waits(prompt):
            note("began")
            await asyncio.sleep(60)

        @evaluate("waits", agent=function(waits))
        async def _(c):
            await c.send("go")
    """)
    process = project.start("run", "--json")
    wait_until(lambda: project.lines("ledger"))
    process.send_signal(signal.SIGINT)
    trajectory = exported(project, project.finish(process, 130), exports / "interrupted").trajectories["waits"]
    assert (outline(trajectory), trajectory["extra"]["outcome"]) == ([("user", "go")], "cancelled")


def test_runs_in_format_1(project, exports):
    for name in ("format-1", "format-1-calls"):
        shutil.copytree(needs.REPO / "tests/records" / name, project.root / ".fairtrial/runs", dirs_exist_ok=True)
        [run] = (needs.REPO / "tests/records" / name).iterdir()
        project.run("export", run.name, "--atif", exports / name, code=0)
    passed, failed = read_folder(exports / "format-1").values()
    assert outline(passed)[1:] == [("agent", "greet.py now takes a name.")]
    assert (failed["extra"]["outcome"], failed["agent"]["name"]) == ("fail", "noop")
    steps = steps_from("agent", next(iter(read_folder(exports / "format-1-calls").values())))
    assert [call["extra"]["status"] for step in steps for call in step.get("tool_calls", [])] == ["done", "failed"]


def test_any_name_makes_a_safe_file(project, exports):
    keys = ["../../up", "A", "a", "整理", "x" * 190, "later-known-0123456789"]
    project.evals(f"""
        @evaluate("../-rf: *?", agent=function(echo), cases=[{{"key": key}} for key in {keys!r}])
        async def _(c, case):
            assert await c.send(case["key"])
    """)
    project.run("run", code=0)
    project.run("export", "--atif", exports / "names", env={"MY_TOKEN": keys[-1]}, code=0)
    endings = ["1-rf-up", "2-rf-a", "3-rf-a", "4-rf", "5-rf-" + "x" * 77, "6-rf-masked"]
    names = sorted(path.name for path in (exports / "names").iterdir())
    assert names == [f"{project.runs[0].name}-{ending}.json" for ending in endings]
    assert [each["extra"]["case"] for each in read_folder(exports / "names").values()] == [*keys[:-1], "[masked]"]


@pytest.fixture
def simple(project):
    project.evals(SIMPLE)
    project.run("run", code=0)
    return project


def test_nothing_in_the_folder_is_overwritten(simple):
    notes, out = simple.write("out/notes.txt", "mine"), simple.root / "out"
    assert "Wrote 1 trajectory file " in simple.run("export", "latest/2", "--atif", "out", code=0).out
    assert "already had 1 file" in simple.run("export", "--atif", "out", code=0).out
    first, second, _ = sorted(out.glob("*.json"))
    first.write_text("edited")
    second.unlink()
    second.symlink_to("../elsewhere")
    assert "Did not overwrite 2 files" in simple.run("export", "--atif", "out", code=3).err
    assert (first.read_text(), notes.read_text()) == ("edited", "mine")
    assert not (simple.root / "elsewhere").exists()


def test_bad_input_gets_a_clear_error(simple):
    simple.write("file", "mine")
    assert "file is not a folder" in simple.run("export", "--atif", "file", code=2).err
    assert "cannot be made: Not a directory" in simple.run("export", "--atif", "file/below", code=2).err
    assert "has no attempt '9'" in simple.run("export", "latest/9", "--atif", "out", code=2).err
    assert not (simple.root / "out").exists()

    # Root may write anywhere, except from a user namespace in which it is nobody.
    (simple.root / "closed").mkdir(mode=0o555)
    simple.prefix = [needs.program("unshare"), "--user"]
    assert "cannot be written: Permission denied" in simple.run("export", "--atif", "closed", code=3).err
    simple.prefix = [needs.program("prlimit"), "--fsize=1000"]
    assert "cannot be written: File too large" in simple.run("export", "--atif", "full", code=3).err
    assert not list((simple.root / "full").iterdir())


def test_damage_costs_only_itself_and_a_later_line_stands(simple):
    [run] = simple.runs
    (run / "attempts/1/turns.json").write_text("[{")
    (run / "attempts/2/trace.json.gz").write_bytes(gzip.compress(b'{"values": [[[5]]], "events": []}'))
    third = next(line for line in simple.lines(run / "journal.jsonl") if f'"{run.name}/3"' in line)
    with (run / "journal.jsonl").open("a") as journal:
        print("torn", json.dumps(json.loads(third) | {"outcome": "fail"}), sep="\n", file=journal)
    error = simple.run("export", "--atif", "out", code=3).err
    assert "Left out 2 attempts whose files are gone or damaged" in error
    assert "journal.jsonl is damaged in line" in error
    assert [each["extra"]["outcome"] for each in read_folder(simple.root / "out").values()] == ["fail"]


def test_memory_does_not_grow_with_the_run(project):
    project.evals("""
        @evaluate("many", agent=function(echo), runs=1000)
        async def _(c):
            assert await c.send("x" * 900)
    """)
    project.run("run", "--max-attempts", 1, code=3)
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    project.prefix = [sys.executable, "-c", measure]
    few = project.run("export", "--atif", "few").out

    [run] = project.runs
    attempt = next(json.loads(line) for line in project.lines(run / "journal.jsonl") if '"attempt"' in line)
    attempt["observations"] = {"large": "x" * 30_000}
    with (run / "journal.jsonl").open("a") as journal:
        for number in range(2, 1001):
            print(json.dumps(attempt | {"id": f"{run.name}/{number}"}), file=journal)
    many = project.run("export", "--atif", "many").out
    assert "Wrote 1,000 trajectory files" in many
    # In KiB. The journal has 30 MB.
    assert int(many.split()[-1]) - int(few.split()[-1]) < 10_000
