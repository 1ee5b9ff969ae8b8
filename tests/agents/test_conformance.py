"""Holds every real CLI to the same turns and the same trace for the same scripted work.

Starting a CLI is what costs, so each has one run, and the tests here read its parts.
"""

from contextlib import closing
from types import SimpleNamespace

import pytest
from support.clis import CLIS, TIDY, ready
from support.model import KEY
from support.plays import Crowded, Plays
from support.project import Project, wait_until
from support.remote_mcp import TOKEN, RemoteMcp

WORD = {"word": "gleam"}
PROMPT = "--edit it, and 'quote' \"this\" PLAY:first"
EVALS = """
from fairtrial.agents.registry import named_agent

usual = named_agent(os.environ["AGENT"])
agent = type(usual)(usual.model, {"effort": "high"})
files = {"server.py": Path("server.py"), "a.txt": "old\\n", "keep.txt": "x", "other.txt": "x"}
files["guide.md"] = Path("guide.md")
desk = {"command": "python3", "args": ["server.py", "1", "--tools", "get-item", "mail.send"]}
desk["env"] = {"MEANING": "to shine"}
remote = {"url": os.environ["DOCS_URL"], "headers": {"Authorization": secret("DOCS_TOKEN", prefix="Bearer ")}}
own = os.environ["SETTINGS_FILE"]
full = Environment(
    "full",
    files=files | {"settings": os.environ["SETTINGS"]},
    setup=[f"mkdir -p $(dirname {own}) && mv settings {own}"],
    rules="Mention the heron.",
    skills=[Path("tidy")],
    mcp={"my-desk": desk, "docs": remote},
)

async def send(c, name, prompt):
    turn = await c.send(prompt)
    calls = [[it.agent, it.kind, it.command or it.name, it.status, it.exit_code] for it in turn.tool_calls]
    c.observe(name, {
        "text": turn.text, "stop": turn.stop, "seconds": turn.seconds, "skills": list(turn.skills), "calls": calls,
        "changed": turn.diff.paths, "tokens": turn.usage.total_tokens, "unknown": turn.unknown,
        "callers": [call.agent for call in turn.model_calls], "outputs": [call.output for call in turn.tool_calls],
    })
    return turn

@evaluate("work", agent=agent, environment=full, egress="deny-all")
async def _(c):
    first = await send(c, "first", os.environ["PROMPT"])
    expect(first.diff).to_contain("-old\\n+new\\n")
    expect(first).to_have_called("edit", times=1)
    expect(first).to_have_run("exit 3")
    expect(first).to_have_called("my-desk.get-item", {"word": "gleam"}, times=1)
    expect(first).to_have_called("my-desk.mail.send", status="failed")
    expect(first).to_have_called("docs.lookup", {"word": "gleam"}, times=1)
    expect((await c.exec(f"cat {own}")).stdout).to_contain("ours")
    search = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rhas 'made[-]up' ~ /tmp"
    expect((await c.exec(search)).stdout).not_.to_contain("made-up")
    expect(first).not_.to_have_used_skill()
    expect(first).not_.to_have_run("rm")

    second = await send(c, "second", "PLAY:second")
    expect(second).to_have_used_skill("tidy")
    expect(second).to_have_called("skill")
    expect(second).to_have_run("rm")
    expect(second).not_.to_have_called("mcp")
    if typed := os.environ.get("SKILL_PROMPT"):
        await send(c, "typed", f"{typed} PLAY:typed")

@evaluate("compacts", agent=agent, environment=full, egress="deny-all")
async def _(c):
    await send(c, "first", "PLAY:crowded")
    await send(c, "second", "PLAY:after")

@evaluate("as written", agent=agent, egress="deny-all", environment=Environment(
    "written",
    files=files | dict.fromkeys(["CLAUDE.md", "AGENTS.md", "GEMINI.md"], "The repository's own rules."),
    rules=Path("rules.md"),
    skills=sorted(Path(__file__).with_name("skills").iterdir()),
    mcp={
        "many": ["python3", "server.py", "--tools", *(f"tool-{n}" for n in range(100))],
        "resources": ["python3", "server.py", "--offers", "resources"],
        "sdk": ["python3", "server.py", "--offers", "resources", "tools", "--tools"],
    },
))
async def _(c):
    expect(await send(c, "first", "PLAY:written")).to_have_used_skill("linked")

@evaluate("broken", agent=agent, egress="deny-all", environment=Environment(
    "broken", files=files, mcp={"words": ["python3", "server.py", "--dies-on", "tools/list"]},
))
async def _(c):
    expect(await c.send("hello")).to_contain("done")
"""
RULES = """\ufeff---
title: Rules
---
# Naïve rules — 整理 🙂

  <!-- Ask @alice
  before you change these. -->
Use `a<b>&c`.<!-- inline --> Then read @README.md and write to bob@example.com.

| a | b |
|---|---|
| 1 | `x\\|y` |

```sh
echo $HOME ${PATH} $& $1
```
""" + "".join(f"Rule {n}: do what is right in case {n}, and say so.\n" for n in range(1500))
FRONT_MATTER = {
    "crlf": "name: crlf\ndescription: From Windows.",
    "bom": "name: bom\ndescription: From Notepad.",
    "unicode": "name: unicode\ndescription: 整理 — naïve “job” 🙂 <b> & co",
    "quoted": 'name: "quoted"\ndescription: "Use when: it\'s \\"so\\""',
    "folded": "name: folded # its name\ndescription: >-\n  First: one\n  and two.\nmetadata:\n  name: inner",
    "long": "name: long\ndescription: " + "Very long words here. " * 100,
    "folder": "name: another-name\ndescription: Unlike its folder.",
    "titled": "name: My Title\ndescription: With a space.",
    "by-hand": "name: by-hand\ndescription: Not for the model.\ndisable-model-invocation: True",
    **{f"many-{n}": f"name: many-{n}\ndescription: " + f"Does job {n} with care. " * 20 for n in range(60)},
}


def write_project(project, cli):
    project.evals(EVALS)
    project.write("evals/tidy/SKILL.md", TIDY)
    project.write("evals/guide.md", TIDY.partition("\n---\n")[2].rpartition("\n\n")[0])
    project.write("evals/rules.md", RULES.replace("\n", "\r\n").encode())
    for name, front in FRONT_MATTER.items():
        if name == cli.refused_skill:
            continue
        text = f"---\n{front}\n---\nThe body of the skill {name}, which is long enough.\n"
        text = {"crlf": text.replace("\n", "\r\n"), "bom": f"\ufeff{text}"}.get(name, text)
        project.write(f"evals/skills/{name}/SKILL.md", text.encode())
    project.write("shared/SKILL.md", "---\nname: linked\ndescription: Shared.\n---\nThis came through a link.\n")
    project.write("shared/notes/more.md", "So did this.")
    (linked := project.root / "evals/skills/linked").mkdir()
    (linked / "SKILL.md").symlink_to("../../../shared/SKILL.md")
    (linked / "notes").symlink_to(project.root / "shared/notes")


def plays_for(cli):
    removals = [cli.shell("rm keep.txt"), cli.shell("rm other.txt; exit 4")]
    plays = {
        "first": [
            *cli.edit,
            [cli.shell("sleep 0.2; python3 -V; env"), cli.shell("echo going wrong; exit 3")],
            cli.mcp("my-desk", "get-item", WORD),
            cli.mcp("my-desk", "mail.send", {"word": "nonsense"}),
            cli.mcp("docs", "lookup", WORD),
            cli.shell(f"grep -rl Sort {cli.skills}; head -4 {cli.skills}/tidy/SKILL.md"),
            cli.shell("cat guide.md"),
            cli.skill("no-such-skill"),
            "first answer",
        ],
        "second": [cli.skill("tidy"), *removals, "second answer"],
        "crowded": [cli.skill("tidy"), Crowded(cli.shell("rm keep.txt; exit 2")), "first answer"],
        "after": [cli.shell("true"), "second answer"],
        "written": [cli.skill("linked"), cli.shell(f"cat {cli.skills}/linked/notes/more.md")],
    }
    if cli.delegate:
        plays["one"], plays["two"] = [removals[0], cli.report], [removals[1], cli.report]

        def once_both_report(request):
            # Codex does not wait for its sub-agents.
            wait_until(lambda: not plays["one"] and not plays["two"])
            return cli.shell("sleep 0.5")

        both = [cli.delegate("PLAY:one"), cli.delegate("PLAY:two")]
        plays["second"] = [cli.skill("tidy"), both, once_both_report, "second answer"]
    return plays


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in CLIS])
def run(request, tmp_path_factory):
    cli, project = CLIS[request.param], ready(Project(tmp_path_factory.mktemp("cli") / "project"))
    write_project(project, cli)
    with closing(Plays()) as model, closing(RemoteMcp()) as docs:
        model.plays = plays_for(cli)
        project.env |= model.env | {"AGENT": cli.agent, "PROMPT": PROMPT, "SKILL_PROMPT": cli.skill_prompt or ""}
        project.env |= {"DOCS_URL": docs.url + "/mcp", "DOCS_TOKEN": TOKEN}
        project.env["SETTINGS_FILE"], project.env["SETTINGS"] = cli.settings
        try:
            result = project.run("run", "--json", "--concurrency", 2, code=3, timeout=480)
        finally:
            project.end_processes()
    attempts = {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}
    return SimpleNamespace(cli=cli, project=project, model=model, attempts=attempts)


def turns_of(run, evaluation):
    attempt = run.attempts[evaluation]
    failed = [each for each in attempt["assertions"] if each["status"] != "passed"]
    assert attempt["outcome"] == "pass", (attempt.get("error"), failed)
    return attempt["observations"]


def of_kinds(turn, *kinds):
    return [call for call in turn["calls"] if call[1] in kinds]


def test_calls_read_the_same(run):
    first = turns_of(run, "work")["first"]
    assert (first["text"], first["stop"], first["changed"], first["unknown"]) == ("first answer", "end", ["a.txt"], {})
    assert of_kinds(first, "shell", "mcp")[:4] == [
        ["main", "shell", "sleep 0.2; python3 -V; env", "done", 0],
        ["main", "shell", "echo going wrong; exit 3", "failed", 3],
        ["main", "mcp", "my-desk.get-item", "done", None],
        ["main", "mcp", "my-desk.mail.send", "failed", None],
    ]
    assert not of_kinds(first, "other")
    assert first["calls"][-1][3] == "failed"
    for output in ("Python 3", "going wrong", "gleam means to shine", "gleam is in the docs"):
        assert sum(output in each for each in first["outputs"]) == 1
    assert first["callers"] == ["main"] * len(plays_for(run.cli)["first"])
    assert first["tokens"] == 110 * len(first["callers"])
    assert 0.2 < first["seconds"] < run.attempts["work"]["seconds"]


def test_the_calls_of_parallel_sub_agents_are_seen(run):
    second = turns_of(run, "work")["second"]
    assert (second["text"], second["changed"]) == ("second answer", ["keep.txt", "other.txt"])
    removals = sorted(call for call in second["calls"] if call[2].startswith("rm "))
    assert sorted(call[2:] for call in removals) == [["rm keep.txt", "done", 0], ["rm other.txt; exit 4", "failed", 4]]
    assert [call[0] == "main" for call in removals] == [not run.cli.delegate] * 2
    assert sum(caller != "main" for caller in second["callers"]) == (4 if run.cli.delegate else 0)
    assert second["tokens"] == 110 * len(second["callers"])


def test_a_skill_is_used_when_its_body_arrives(run):
    turns = turns_of(run, "work")
    assert (turns["first"]["skills"], turns["second"]["skills"]) == ([], ["tidy"])
    if run.cli.skill_prompt:
        assert (turns["typed"]["skills"], turns["typed"]["calls"]) == (["tidy"], [])


def test_the_trace_has_every_model_call_whole(run):
    attempt, turns = run.attempts["work"], turns_of(run, "work").values()
    trace = run.project.run("trace", attempt["id"], "--json", code=0).json
    events = trace["events"]
    assert [event["at"] for event in events] == sorted(event["at"] for event in events)

    calls = [event for event in events if event["type"] == "model"]
    sent = [request.body for request in run.model.requests]
    assert sorted(call["agent"] for call in calls) == sorted(caller for turn in turns for caller in turn["callers"])
    assert calls[0]["request"] in sent
    assert calls[1]["request"] in sent
    assert {(call["usage"]["inputTokens"], call["usage"]["cacheReadTokens"]) for call in calls} == {(80, 20)}
    assert attempt["usage"]["inputTokens"] == 80 * len(calls)
    assert attempt["usage"]["usd"] > 0
    assert "a.txt" in str(calls[0]["response"])
    assert "first answer" in str(calls[-1]["request"])

    tools = [event for event in events if event["type"] == "tool"]
    brief = [[each["agent"], each["kind"], each["command"] or each["name"], each["status"]] for each in tools]
    assert brief == [call[:4] for turn in turns for call in turn["calls"]]
    messages = [(event["role"], event["text"]) for event in events if event["type"] == "message"]
    assert messages[:3] == [("user", PROMPT), ("assistant", "first answer"), ("user", "PLAY:second")]


def test_the_environment_and_the_effort_are_delivered(run):
    attempt = run.attempts["work"]
    assert attempt["delivery"] == dict.fromkeys(
        ["rules", "skill tidy", "mcp my-desk", "mcp docs", "effort"], "delivered"
    )
    assert attempt["mcpStartSeconds"]["my-desk"] >= 1
    first = next(request.text for request in run.model.requests if "PLAY:first" in request.text)
    assert "--edit it, and 'quote' \\\"this\\\"" in first
    assert "Mention the heron." in first
    assert any(f'"{field}": "high"' in first.lower() for field in ("effort", "reasoning_effort", "thinkinglevel"))


def test_the_key_stays_outside(run):
    assert "egress" not in run.attempts["work"]
    for key in (KEY, TOKEN):
        assert not any(key in request.text for request in run.model.requests)
        assert not run.project.files_holding(key)


def test_a_compaction_hides_nothing_and_repeats_nothing(run):
    first, second = turns_of(run, "compacts").values()
    assert run.model.summaries or not run.cli.compacts
    assert (first["text"], first["skills"]) == ("first answer", ["tidy"])
    assert first["calls"][1:] == [["main", "shell", "rm keep.txt; exit 2", "failed", 2]]
    assert (second["text"], second["skills"]) == ("second answer", [])
    assert second["calls"] == [["main", "shell", "true", "done", 0]]


def test_rules_skills_and_servers_as_people_write_them_are_no_infra_error(run):
    turn = turns_of(run, "as written")["first"]
    assert turn["skills"] == ["linked"]
    assert "So did this." in turn["outputs"][-1]
    undelivered = {part for part, state in run.attempts["as written"]["delivery"].items() if state != "delivered"}
    assert undelivered - {"skill by-hand"} == {"mcp resources", "mcp sdk"}


def test_a_server_that_dies_is_an_infra_error_with_its_stderr(run):
    attempt = run.attempts["broken"]
    assert (attempt["outcome"], attempt["error"]["cause"]) == ("infra error", "environment")
    assert attempt["delivery"]["mcp words"] == "missing"
    assert "'words' ended before it listed its tools. the dictionary is lost" in attempt["error"]["message"]
