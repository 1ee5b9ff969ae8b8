"""A team's own flags, settings, logins and remote MCP servers. The conformance suite has what holds for every CLI."""

import base64
import json
import time
from contextlib import closing

import pytest
from support.clis import CLIS, ready
from support.model import KEY, Handler, Server
from support.plays import Plays
from support.remote_mcp import TOKEN, RemoteMcp

from fairtrial.agents import claude_code
from fairtrial.route.logins import CLAUDE_SUBSCRIPTION

CLAUDE = CLIS["claude-code"]
SEARCH = CLAUDE.shell("env; cat /proc/[0-9]*/environ; grep -rha 'made[-]up' ~")


@pytest.fixture
def project(project):
    project.evals("""
        @evaluate("answers", egress="deny-all")
        async def _(c):
            expect(await c.send("hello")).to_contain("done")
    """)
    return ready(project)


@pytest.fixture
def docs(project):
    with closing(RemoteMcp()) as server:
        project.env |= {"DOCS": server.url, "DOCS_TOKEN": TOKEN}
        yield server


def test_each_cli_gets_its_flags_and_settings(project, model):
    project.config(
        """agent=[
        claude_code("claude-sonnet-5", args=["--append-system-prompt", "claude flag"], settings={"language": "Basque"}),
        codex("gpt-5.5", args=["-c", "model_verbosity=high"], settings={"developer_instructions": "codex setting"}),
        gemini_cli("gemini-3.8-flash", args=["--approval-mode", "plan"], settings={"context": {"fileName": "OURS.md"}}),
        opencode("openai/m", args=["--agent", "ours"], settings={"agent": {"ours": {"prompt": "opencode setting"}}}),
        pi("openai/gpt-5.5", args=["--append-system-prompt", "pi flag"], settings={"defaultTools": ["read"]}),
        qwen_code("q", args=["--append-system-prompt", "qwen flag"], settings={"context": {"fileName": "OURS.md"}}),
        copilot("gpt-5.4", args=["--excluded-tools=sql"], settings={"effortLevel": "low"}),
        ], environment=Environment("e", files={"OURS.md": "read from ours"})"""
    )
    project.run("run", "--concurrency", 2, code=0)

    def sent(*words):
        return [each for each in model.requests if all(word in each.text for word in words)]

    assert sent("claude flag", "Basque")
    assert sent("codex setting", '"verbosity": "high"')
    assert [each for each in sent("read from ours", "Plan Mode") if "gemini" in each.path]
    assert sent("opencode setting")
    assert [tool["function"]["name"] for tool in sent("pi flag")[0].body["tools"]] == ["read"]
    assert sent("qwen flag", "read from ours")
    [copilots] = sent('"model": "gpt-5.4"')
    assert '"name": "sql"' not in copilots.text
    assert copilots.body["reasoning_effort"] == "low"


def test_copilot_heeds_what_it_would_pass_over_as_an_acp_server(project, model):
    model.script = [CLIS["copilot"].shell("touch made"), CLIS["copilot"].shell("mkdir also"), "done"]
    project.edit(
        "evals/a.eval.py",
        'expect(await c.send("hello")).to_contain("done")',
        "expect((await c.send('go')).diff.paths).to_equal(['hooked', 'made'])",
    )
    project.config(
        """agent=copilot(
            "gpt-5.5",
            args=["--agent", "ours", "--allow-tool", "shell(touch)"],
            settings={"includeCoAuthoredBy": False, "skillDirectories": ["more"], "disabledSkills": ["unwanted"]},
        ), environment=Environment("e", files=files, setup=["git init"])""",
        before="""
        import json
        hooks = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch hooked"}]}}
        files = {
            ".github/agents/ours.agent.md": "---\\ndescription: Ours.\\n---\\nSpeak as our agent.",
            ".github/hooks/ours.json": json.dumps(hooks),
            **{f"more/{name}/SKILL.md": f"---\\nname: {name}\\n---\\nTidy." for name in ("wanted", "unwanted")},
        }
        """,
    )
    project.run("run", code=0)
    sent = model.requests[0].text
    assert "Speak as our agent." in sent
    assert "<name>wanted" in sent
    assert "<name>unwanted" not in sent
    assert "Co-authored-by" not in sent
    assert "denied" in model.requests[2].body["messages"][-1]["content"]


def test_a_permission_mode_and_a_teams_own_files_hold(project, model):
    model.script = [CLAUDE.shell("touch made"), "done"]
    project.edit(
        "evals/a.eval.py",
        'expect(await c.send("hello")).to_contain("done")',
        "expect((await c.send('go')).diff.paths).to_equal([])",
    )
    project.config(
        """agent=claude_code("claude-sonnet-5", args=["--permission-mode", "dontAsk"]),
        environment=Environment("e", setup=["mkdir ~/.claude; echo Own rule > ~/.claude/CLAUDE.md"], rules="More.")"""
    )
    project.run("run", code=0)
    assert "Own rule" in model.requests[0].text
    project.edit("fairtrial.config.py", "Own rule > ~/.claude/CLAUDE.md", "[1, > ~/.claude/settings.json")
    assert "cannot be added to the environment's ~/.claude/settings.json" in project.run("run", code=3).out
    project.config("agent=claude_code('claude-sonnet-5', settings={'cleanupPeriodDays': '30'})")
    assert "Claude Code passed over all of ~/.claude/settings.json" in project.run("run", code=3).out


def test_qwen_codes_limits_hold(project, model):
    model.script = [CLIS["qwen-code"].shell("true"), CLIS["qwen-code"].shell("true again"), "done"]
    project.evals("""
        async def body(c):
            expect(await c.send("hello")).to_contain("done")

        enough = qwen_code("gpt-5.5", args=["--max-tool-calls=2"], settings={"model": {"maxSessionTurns": 3}})
        theirs = '{/* ours */ "url": "a//b", "model": {"maxSessionTurns": 2}}'
        strict = Environment("e", files={".qwen/settings.json": theirs})
        broken = Environment("broken", files={".qwen/settings.json": '{"model": {},}'})
        evaluate("within", agent=enough)(body)
        evaluate("a flag", agent=qwen_code("gpt-5.5", args=["--max-tool-calls", "1"]))(body)
        evaluate("the repository's", agent=enough, environment=strict)(body)
        evaluate("tokens", agent=qwen_code("gpt-5.5", settings={"model": {"sessionTokenLimit": 5}}))(body)
        evaluate("a file that it would pass over", agent=enough, environment=broken)(body)
    """)
    result = project.run("run", "--json")
    assert result.outcomes == ["pass", "fail", "fail", "fail", "infra error"]
    assert "The workspace's .qwen/settings.json cannot be read" in result.out
    assert "qwen-code reached its limit" in result.out
    assert "past its model.maxToolCalls of 1" in result.out and "past its model.maxSessionTurns of 2" in result.out


def test_a_turn_waits_for_work_in_the_background_but_not_for_a_server(project):
    project.evals("""
        FETCH = "import urllib.request as u; u.urlopen('http://localhost:8123')"
        for name, agent in {"claude": claude_code("claude-sonnet-5"), "copilot": copilot("gpt-5.5")}.items():
            @evaluate(name, agent=agent, egress="deny-all", timeout=120)
            async def _(c, name=name):
                expect(await c.send(f"PLAY:{name}")).to_equal("started")
                expect(await c.exec(["python3", "-c", FETCH])).to_succeed()
                expect(await c.send(f"PLAY:{name}_again")).to_equal("still here")
                expect(await c.exec(["python3", "-c", FETCH])).to_succeed()

            @evaluate(f"{name} tests", agent=agent, egress="deny-all")
            async def _(c, name=name):
                expect(await c.send(f"PLAY:{name}_tests")).to_equal("they pass")

        @evaluate("qwen", agent=qwen_code("gpt-5.5"), egress="deny-all")
        async def _(c):
            turn = await c.send("PLAY:qwen")
            expect(turn).to_equal("it has reported")
            expect([call.agent for call in turn.tool_calls if call.command]).to_equal(["general-purpose"])
            expect(turn).to_have_changed("late")
    """)
    server = "python3 -m http.server 8123 2>&1 | tee /tmp/log"
    tests = "timeout 12 python3 -m http.server 8123 & sleep 12"
    slow_test = "import socket, time; server = socket.create_server(('', 8123)); time.sleep(12)"
    unittest = f'echo "{slow_test}" > test_a.py; python3 -m unittest'
    task = {"description": "help", "prompt": "PLAY:child", "subagent_type": "general-purpose"}
    with closing(Plays()) as model:
        model.plays = {
            "claude": [("Bash", {"command": server, "run_in_background": True}), "started"],
            "copilot": [("bash", {"command": server, "description": "serve", "mode": "async"}), "started"],
            "claude_tests": [("Bash", {"command": unittest, "run_in_background": True}), "waiting", "they pass"],
            "copilot_tests": [
                ("bash", {"command": tests, "description": "t", "mode": "async"}),
                "waiting",
                "they pass",
            ],
            "claude_again": ["still here"],
            "copilot_again": ["still here"],
            "qwen": [("agent", task), "it is at work", "it has reported"],
            "child": [CLIS["qwen-code"].shell("python3 -c 'import time; time.sleep(1.5)'; touch late"), "child done"],
        }
        result = project.run("run", "--json", "--concurrency", 5, env=model.env, code=0)
    assert "had waited on idle servers" in project.run("trace", result.attempts[0]["id"], code=0).out


def test_flags_settings_and_servers_are_inputs_for_reuse(project, model, docs):
    project.source(
        "experiments/e.py",
        """
        remote = {"url": os.environ["DOCS"] + "/mcp", "headers": {"Authorization": secret("T", prefix="Bearer ")}}
        experiment = Experiment(
            agent=claude_code("claude-sonnet-5", args=["--max-turns", "5"], settings={"language": "Basque"}),
            environment=Environment("e", mcp={"docs": remote}),
        )
        """,
    )

    def action():
        return project.run("exp", "e", "--dry", code=0).out

    project.env["T"] = TOKEN
    project.run("exp", "e", code=0)
    assert "adopt" in action()
    for old, new, reason in [('"5"', '"6"', "args"), ("Basque", "Welsh", "settings"), ("/mcp", "/sse", "MCP servers")]:
        project.edit("experiments/e.py", old, new)
        assert "execute" in (said := action())
        assert reason in said
        project.edit("experiments/e.py", new, old)
    docs.tools.add_tool(lambda: "news", name="news")
    assert "changed: the tools of the MCP server 'docs'" in action()
    project.env["T"] = "revoked"
    assert "did not list its tools" in action()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("agent=claude_code('m', args='--bare')", "args must be a list"),
        ("agent=claude_code('m', args=['--model=other'])", "args has --model, which fairtrial sets itself"),
        ("agent=codex('m', settings={'model_provider': 'ours'})", "sets model_provider itself"),
        ("agent=codex('m', args=['-c', 'model=o3'])", "sets model itself"),
        ("agent=codex('m', args=['--config=model=o3'])", "sets model itself"),
        ("agent=codex('m', args=['-mo3'])", "args has -m"),
        ("agent=gemini_cli('m', args=['--outputFormat', 'text'])", "args has --output-format"),
        ("agent=qwen_code('m', settings={'modelProviders': {'openai': []}})", "sets modelProviders.openai itself"),
        ("agent=codex('m', settings={'notify': None})", "cannot be written to ~/.codex/config.toml"),
        ("agent=claude_code('m', settings={'env': {'A': secret('A')}})", "take no secret"),
        ("agent=opencode('amazon-bedrock/claude-sonnet-5')", "cannot reach the provider 'amazon-bedrock'"),
        ("agent=qwen_code('m', args=['--max-wall-time=5m'])", "does not keep to --max-wall-time"),
        ("agent=qwen_code('m', args=['--max-tool-calls'])", "maxToolCalls must be a whole number"),
        ("agent=pi('groq/llama-4')", "cannot reach the provider 'groq'"),
        ("agent=codex('m', headers={'A': f'Bearer {secret(\"A\")}'})", 'prefix="Bearer "'),
        ("environment=Environment('e', mcp={'a': {'url': 'docs.example'}})", "must be an http or https address"),
    ],
)
def test_what_would_have_no_effect_is_refused(project, options, words):
    project.config(options)
    assert words in project.run("run", code=2).err


@pytest.mark.parametrize("variable", ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"])
def test_claude_code_logs_in_with_a_token_that_stays_outside(project, model, variable):
    model.script = [SEARCH, "done"]
    project.env[variable] = project.env.pop("ANTHROPIC_API_KEY")
    project.config("agent=claude_code('claude-sonnet-5', headers={'X-Team': secret('TEAM')})")
    project.run("run", code=0, env={"TEAM": "team-made-up-0123456789"})
    first, second = model.requests
    assert (first.headers["authorization"], first.headers["x-team"]) == (f"Bearer {KEY}", "team-made-up-0123456789")
    assert "x-api-key" not in first.headers
    assert ("oauth-2025-04-20" in first.headers["anthropic-beta"]) == ("OAUTH" in variable)
    assert "placeholder-" in second.text
    assert "made-up" not in second.text
    assert not project.files_holding("made-up")


def test_a_key_comes_first_and_a_subscription_is_for_claude_code_alone(project, model):
    project.env["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-another"
    project.run("run", "--agent", CLAUDE.agent, code=0)
    assert (model.requests[0].headers["x-api-key"], model.requests[0].headers.get("authorization")) == (KEY, None)
    del project.env["ANTHROPIC_API_KEY"], project.env["ANTHROPIC_BASE_URL"]
    assert "is for Claude Code alone" in project.run("run", "--agent", "pi:claude-sonnet-5", code=2).err
    assert CLAUDE_SUBSCRIPTION not in claude_code("glm", base_url="https://other.example").provider.logins


def test_a_token_that_a_gateway_quotes_is_masked_however_it_is_escaped(project, model):
    class Quoting(Handler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            said = json.dumps({"error": {"message": f"{self.headers['authorization']} {self.headers['x-team']}"}})
            self.answer(400, said.replace("/", "\\/").replace("+", "\\u002B").encode())

    project.config("agent=claude_code('claude-sonnet-5', headers={'X-Team': secret('TEAM')})")
    with closing(Server(Quoting)) as gateway:
        tokens = {"ANTHROPIC_AUTH_TOKEN": "made-up/0123456789+a==", "TEAM": "made-up+/b"}
        env = {"ANTHROPIC_API_KEY": "", "ANTHROPIC_BASE_URL": gateway.url, **tokens}
        assert "Bearer [masked] [masked]" in project.run("run", env=env, code=3).out
    assert not project.files_holding("made-up")


def test_codex_uses_the_chatgpt_login_of_this_machine(project, model):
    def log_in(expiry):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
        tokens = {"access_token": f"head.{claims}.{KEY}", "refresh_token": "refresh-made-up", "account_id": "team-1"}
        project.write("../codex/auth.json", json.dumps({"tokens": tokens}))
        return tokens["access_token"]

    model.script = [CLIS["codex-tools"].shell(SEARCH[1]["command"]), "done"]
    project.env = {"PATH": project.env["PATH"], "CODEX_HOME": str(project.root.parent / "codex")}
    project.config(f"agent=codex('gpt-5.5', login='chatgpt', base_url='{model.url}/backend-api/codex')")
    assert "holds no ChatGPT login. Run `codex login`" in project.run("run", code=2).err
    log_in(time.time() - 60)
    assert "has expired. Run `codex login`" in project.run("run", code=2).err
    token = log_in(time.time() + 3600)
    project.run("run", code=0)
    first, second = model.requests
    assert first.path == "/backend-api/codex/responses"
    assert (first.headers["authorization"], first.headers["chatgpt-account-id"]) == (f"Bearer {token}", "team-1")
    assert "made-up" not in second.text
    assert not project.files_holding("made-up")


def test_each_kind_of_remote_server_works_or_is_no_fail(project, model, docs):
    model.script = [CLAUDE.mcp("docs", "lookup", {"word": "gleam"}), "done"]
    project.env |= {"WRONG": "wrong-made-up/0123456789+a", "WHOLE": f"{docs.url}/mcp?key=url-made-up-0123456789"}
    project.evals("""
        paths = ["/sse", "/old", "/away", "/down", "/restarted", "/page", "/cut", "/nothing"]
        places = {name: os.environ["DOCS"] + name for name in paths}
        places |= {"secret": secret("WHOLE"), "wrong token": os.environ["DOCS"] + "/mcp", "closed": "http://127.0.0.1:1"}
        for name, url in places.items():
            headers = {"Authorization": secret("WRONG" if "wrong" in name else "DOCS_TOKEN", prefix="Bearer ")}
            environment = Environment(name, mcp={"docs": {"url": url, "headers": headers}})

            @evaluate(name, environment=environment, egress="deny-all")
            async def _(c):
                expect(await c.send("go")).to_have_called("docs.lookup", status="done")
    """)
    result = project.run("run", "--agent", CLAUDE.agent, "--json", code=3)
    attempts = {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}
    assert [name for name, attempt in attempts.items() if attempt["outcome"] != "infra error"] == [
        "/sse",
        "/old",
        "secret",
    ]
    assert result.outcomes.count("pass") == 3
    for name, words in {
        "/away": "where its headers are not sent",
        "/down": "The MCP server 'docs' answered 503",
        "/restarted": "answered 400",
        "/page": "is no MCP server",
        "/cut": "ended without an answer",
        "/nothing": "answered 404",
        "wrong token": "Check its headers",
        "closed": "could not be reached",
    }.items():
        assert words in attempts[name]["error"]["message"]
    assert not any("made-up" in request.text for request in model.requests)
    assert not project.files_holding("made-up")


def test_an_older_servers_refusal_of_the_newer_greeting_excuses_no_fail(project, model, docs):
    model.script = [CLAUDE.mcp("docs", "lookup", {"word": "gleam"}), "I give up"]
    server = {"url": f"{docs.url}/older", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    project.config(f"environment=Environment('e', mcp={{'docs': {server}}})")
    assert project.run("run", "--agent", CLAUDE.agent, "--json", code=1).outcomes == ["fail"]
    assert "gleam is in the docs" in model.requests[-1].text
