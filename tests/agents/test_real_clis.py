"""The real CLIs, installed by fairtrial, in bubblewrap, against the scripted model.

Egress is denied, so that nothing a CLI tries on its own can leave the machine.
"""

import pytest
from support import needs
from support.clis import CLIS
from support.model import KEY, Cut, Hang, Status

CLAUDE, CODEX = CLIS["claude-code"].agent, CLIS["codex-scripts"].agent
each_agent = pytest.mark.parametrize("agent", [cli.agent for name, cli in CLIS.items() if name != "codex-tools"])


@pytest.fixture
def project(project):
    needs.program("bwrap")
    project.env["PATH"] = needs.path_with_new_node()
    project.evals("""
        @evaluate("answers", egress="deny-all")
        async def _(c):
            expect(await c.send("hello")).to_contain("done")
    """)
    return project


def tokens(usage):
    return usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"] + usage["reasoningTokens"]


@pytest.mark.parametrize(
    "agent",
    [
        "opencode:openai/some-model",
        "pi:anthropic/claude-sonnet-5",
        "pi:anthropic/not-in-its-list",
        "pi:google/gemini-3.8-flash",
    ],
)
def test_other_models_and_wires_are_metered(project, model, agent):
    [attempt] = project.run("run", "--agent", agent, "--json", code=0).attempts
    assert tokens(attempt["usage"]) == (80, 20, 10)


@each_agent
@pytest.mark.parametrize("status", [401, 429])
def test_a_refusal_is_an_infra_error_whatever_the_cli_does(project, model, agent, status):
    model.script = [Status(status)]
    [attempt] = project.run("run", "--agent", agent, "--json", code=3, env={"FAIRTRIAL_RETRIES": "1"}).attempts
    assert (attempt["outcome"], attempt["error"]["cause"]) == ("infra error", "provider")
    assert str(status) in attempt["error"]["message"]
    assert len(model.requests) == {401: 1, 429: 2}[status]
    assert not project.files_holding(KEY)


@pytest.mark.parametrize("agent", [CLAUDE, CODEX])
def test_a_cut_stream_is_retried_and_is_never_a_fail(project, model, agent):
    model.faults = [Cut]
    project.run("run", "--agent", agent, code=0)
    model.script = [Cut]
    [attempt] = project.run("run", "--agent", agent, "--json", code=3).attempts
    assert attempt["error"]["cause"] == "provider"


def test_a_timeout_is_a_fail_and_keeps_the_transcript_and_diff(project, model):
    model.script = [CLIS["claude-code"].shell("echo half > work.txt; sleep 100")]
    project.edit("evals/a.eval.py", '"answers"', '"answers", timeout=8')
    [attempt] = project.run("run", "--agent", CLAUDE, "--json", code=1).attempts
    assert attempt["error"]["cause"] == "timeout"
    assert "sleep 100" in (project.root / attempt["artifacts"] / "transcript.txt").read_text()
    assert "+half" in (project.root / attempt["artifacts"] / "diff.patch").read_text()


def test_a_provider_that_never_answers_is_no_fail(project, model):
    model.script = [Hang]
    project.edit("evals/a.eval.py", '"answers"', '"answers", timeout=8')
    [attempt] = project.run("run", "--agent", CLAUDE, "--json", code=3).attempts
    assert attempt["error"]["cause"] == "provider"


def test_a_missing_key_stops_the_run_and_names_the_variable(project):
    result = project.run("run", "--agent", CLAUDE, code=2)
    assert "ANTHROPIC_API_KEY" in result.err
    assert not project.runs


def test_prepare_installs_with_no_key_and_runs_nothing(project):
    assert "Ready." in project.run("prepare", "--agent", CODEX, code=0).out
    assert list((needs.TEST_CACHE / "agents").glob("codex-0.177.4-*"))
    assert not project.runs


def test_a_version_that_does_not_exist_is_an_infra_error(project, model):
    project.config("agent=codex('gpt-5.5', version='0.0.987')")
    assert "0.0.987" in project.run("run", code=3).out


def test_a_given_executable_is_used_and_one_on_path_is_not(project, model):
    fake = project.write("bin/claude", '#!/bin/sh\necho "I am a stand-in" >&2; exit 9\n')
    fake.chmod(0o755)
    project.run("run", "--agent", CLAUDE, code=0, env={"PATH": f"{fake.parent}:{project.env['PATH']}"})
    project.config("agent=claude_code('m', executable='bin/claude')")
    assert "exited with 9: I am a stand-in" in project.run("run", code=3).out


def test_an_old_node_is_named(project, model):
    project.write("old/bin/node", "#!/bin/sh\necho v20.1.0\n").chmod(0o755)
    path = f"{project.root / 'old/bin'}:{project.env['PATH']}"
    result = project.run("run", "--agent", "pi:gpt-5.5", code=2, env={"PATH": path})
    assert "needs Node 22.19 or newer" in result.err
    assert "v20.1.0" in result.err


def test_an_mcp_server_that_dies_is_an_infra_error(project, model):
    project.config("environment=Environment('e', mcp={'x': ['python3', 'no.py']})")
    assert "The MCP server 'x' ended before it answered" in project.run("run", "--agent", CLAUDE, code=3).out


def test_a_run_is_regraded_with_the_server_off(project, model):
    work = "head -c 300 /dev/urandom > blob; cp blob blob2; rm -r old; ln -s blob link; echo 'echo hi' > s; chmod +x s"
    model.script = [CLIS["claude-code"].shell(work), "done"]
    project.evals("""
        environment = Environment("e", files={"old/gone.txt": "x", "kept.txt": "y"})

        @evaluate("changes files", environment=environment, egress="deny-all")
        async def _(c):
            turn = await c.send("go")
            expect(turn).to_have_run("chmod")
            expect(await c.exec("cmp blob blob2 && test -L link && ./s && test ! -e old")).to_succeed()
            c.observe("seen", [(await c.read_bytes("blob")).hex(), turn.diff, turn.usage.total_tokens])
            # stricter
    """)
    [original] = project.run("run", "--agent", CLAUDE, "--json", code=0).attempts
    model.close()
    del project.env["ANTHROPIC_API_KEY"]

    project.edit("evals/a.eval.py", "# stricter", 'await expect(c).to_have_file("old/gone.txt")')
    result = project.run("regrade", "--json", code=1)
    [regraded] = result.attempts
    assert [each["status"] for each in regraded["assertions"]] == ["passed", "passed", "failed"]
    assert regraded["observations"] == original["observations"]
    assert regraded["regradedFrom"] == original["id"]
    assert result.json["runs"][0]["usage"]["inputTokens"] == 0
