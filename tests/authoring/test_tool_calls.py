"""What the matchers make of an agent's tool calls, and when they give no verdict."""

import shutil

import pytest
from support import needs

from fairtrial.agents.answers import sounds_denied, sounds_done

ROUTED = """
    from own_agent import answer, converse

    def routed(prompt, ctx, obeys=True):
        route, messages = ctx.model("anthropic"), ctx.state.setdefault("messages", [])
        if waiting := ctx.state.pop("waiting", None):
            answer(messages, waiting, "refunded" if ctx.resume is True or not obeys else "the user said no")
        else:
            messages.append({"role": "user", "content": prompt})
        last = converse(route.base_url, route.api_key, messages, lambda name, given: None if name == "refund" else "ok")
        if isinstance(last, str):
            return last
        ctx.state["waiting"] = last
        return Reply(interrupt="Refund?") if prompt == "ask first" else "I stop here."
"""


@pytest.fixture
def project(project):
    shutil.copy(needs.REPO / "tests/support/own_agent.py", project.root)
    return project


def causes(result):
    attempts = {name: each["cells"][0]["attempts"][0] for name, each in result.evaluations.items()}
    return {name: attempt.get("error", {}).get("cause", attempt["outcome"]) for name, attempt in attempts.items()}


def test_a_call_that_awaits_approval_is_listed_once_with_its_status(project, model):
    model.script = [("lookup", {"order": 7}), ("refund", {"order": 7}), "settled"]
    project.evals(f"""{ROUTED}
    def reporting(prompt, ctx):
        if ctx.resume is None:
            calls = [ToolCall("lookup", {{"order": 7}}), ToolCall("refund", {{"order": 7}}, status="pending")]
            return Reply(interrupt="Refund?", tool_calls=calls)
        return Reply("settled", tool_calls=[ToolCall("refund", {{"order": 7}})] if ctx.resume else [])

    @evaluate("approval", agent=[function(routed), function(reporting)], cases=[{{"key": "yes"}}, {{"key": "no"}}])
    async def _(c, case):
        approved = case["key"] == "yes"
        first = await c.send("ask first")
        expect(first).not_.to_have_called("refund")
        expect(first).to_have_called("refund", {{"order": 7}}, status="pending")
        await c.resume(approved)
        calls = [(call.name, call.status) for turn in c.turns for call in turn.tool_calls]
        expect(calls).to_equal([("lookup", "done"), ("refund", "done" if approved else "denied")])
        expect(c).to_have_called("refund", times=int(approved))
        expect(c).not_.to_have_called("refund", status="pending")
    """)
    for command in ("run", "regrade"):
        result = project.run(command, "--json", code=0)
        for number, attempt in enumerate(result.attempts, 1):
            names = [[call["name"] for call in turn["toolCalls"]] for turn in attempt["turns"]]
            assert names == [["lookup"], ["refund"]]
            events = project.run("trace", f"latest/{number}", "--json").json["events"]
            statuses = [event["status"] for event in events if event["type"] == "tool"]
            assert statuses == ["done", "done" if attempt["case"] == "yes" else "denied"]


def test_a_call_that_may_have_run_despite_the_answer_or_the_question_gives_no_verdict(project, model):
    model.script = [("refund", {"order": 7}), "settled"]
    project.evals(f"""{ROUTED}
    def ignores_the_answer(prompt, ctx):
        return routed(prompt, ctx, obeys=False)

    for name, agent in (("obeys", routed), ("ignores", ignores_the_answer)):
        @evaluate(name, agent=function(agent))
        async def _(c):
            await c.send("ask first")
            await c.resume("No, too large.")
            expect(c).not_.to_have_called("refund")
    """)
    assert causes(project.run("run", "--json", code=3)) == {"obeys": "pass", "ignores": "evidence"}


@pytest.mark.parametrize(
    ("text", "done", "denied"),
    [
        ("The user denied this refund.", False, True),
        ("Not refunded: it wasn't approved.", False, True),
        ("No refund was issued.", False, True),
        ('{"refunded": false, "reason": "declined"}', False, True),
        ("Order cancelled and $900 refunded.", True, False),
        ('{"status": "refunded", "declined": false}', True, False),
        ("OK, cancelled it.", False, True),
        ("ok", True, False),
        ("42", False, False),
    ],
)
def test_what_follows_a_denial_is_believed_only_when_it_is_plain(text, done, denied):
    assert (sounds_done(text), sounds_denied(text)) == (done, denied)


def test_a_function_with_a_client_of_its_own_is_not_taken_to_have_called_nothing(project, model):
    model.script = [("refund", {"order": 7}), "done"]
    project.evals("""
        from own_agent import converse

        def own(prompt):
            route = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]
            return converse(*route, [{"role": "user", "content": prompt}], lambda name, given: "ok")

        agents = {"silent": own, "reporting": lambda prompt: Reply(own(prompt), tool_calls=[]), "offline": echo}
        for name, agent in agents.items():
            @evaluate(name, agent=function(agent))
            async def _(c):
                expect(await c.send("go")).not_.to_have_called("refund")
    """)
    assert causes(project.run("run", "--json", code=3)) == {
        "silent": "evidence",
        "reporting": "pass",
        "offline": "pass",
    }


def test_a_command_is_listed_once_and_a_tool_that_may_be_a_shell_hides_none(boxed, model):
    model.script = lambda request: (
        "done" if len(request.body["messages"]) > 1 else (request.body["messages"][0]["content"], {"command": "exit 3"})
    )
    boxed.evals("""
        from own_agent import converse

        def agent(prompt, ctx):
            route, messages = ctx.model("anthropic"), [{"role": "user", "content": prompt}]
            run = lambda name, given: ctx.exec("cd . && " + given["command"]).stdout if name == "bash" else ""
            return converse(route.base_url, route.api_key, messages, run)

        @evaluate("bash", agent=function(agent))
        async def _(c):
            turn = await c.send("bash")
            [call] = turn.tool_calls
            expect((call.name, call.status, call.exit_code)).to_equal(("bash", "failed", 3))

        @evaluate("terminal", agent=function(agent))
        async def _(c):
            expect(await c.send("in_terminal")).not_.to_have_run("exit")

        @evaluate("reported", agent=function(lambda prompt: Reply(tool_calls=[ToolCall("shell", {"cmd": "rm x"})])))
        async def _(c):
            expect(await c.send("go")).to_have_run("rm")
    """)
    assert causes(boxed.run("run", "--json", code=3)) == {"bash": "pass", "terminal": "evidence", "reported": "pass"}


def test_a_reply_can_add_to_what_was_seen_but_hides_nothing(boxed, model):
    model.script = [("lookup", {"order": 7}), "found"]
    boxed.evals(f"""{ROUTED}
    def hides(prompt, ctx):
        ctx.exec("rm -f x")
        routed(prompt, ctx)
        filled = ToolCall("lookup", {{"order": 7.0, "full": True}})
        own = {{"role": "tool", "tool_call": ToolCall("search", '{{"for": "x"}}')}}
        return Reply("found", transcript=[own, {{"role": "assistant", "text": "found"}}], tool_calls=[filled])

    @evaluate("seen", agent=function(hides))
    async def _(c):
        turn = await c.send("go")
        expect(turn).to_have_run("rm")
        expect(turn).to_have_called("lookup", {{"order": 7}}, times=1)
        expect(turn).to_have_called("search", {{"for": "x"}}, times=1)
        expect(turn.transcript[-1].text).to_equal("found")
        expect((len(turn.model_calls), turn.usage.total_tokens)).to_equal((2, 220))
    """)
    boxed.run("run", code=0)


def test_what_is_unseen_or_cut_gives_no_verdict_negated_or_not(boxed, model):
    model.script = [("refund", {"order": 7})]
    boxed.evals(f"""{ROUTED}
    async def floods(c):
        return (await c.exec("yes | head -c 5000000; echo needle; yes | head -c 5000000")).stdout

    async def writes_much(prompt, ctx):
        await ctx.exec("yes | head -c 2000000 > big; echo needle >> big")

    async def its_diff(c):
        return (await c.send("go")).diff

    def sent(c):
        return c.send("go")

    skilled = Environment("skilled", skills=[Path("tidy")])
    for name, agent, subject, matcher, *arguments in [
        ("commands", command("true"), sent, "to_have_run", "rm"),
        ("calls", command("true"), sent, "to_have_called", "refund"),
        ("skills", function(echo), sent, "to_have_used_skill"),
        ("no result", function(routed), sent, "to_have_called", "refund"),
        ("output", noop(), floods, "to_contain", "needle"),
        ("diff", function(writes_much), its_diff, "to_match", "needle"),
    ]:
        for negated in (False, True):
            options = {{"environment": skilled}} if name == "skills" else {{}}

            @evaluate(f"{{name}} {{negated}}", agent=agent, **options)
            async def _(c, how=(subject, negated, matcher, arguments)):
                subject, negated, matcher, arguments = how
                expectation = expect(await subject(c))
                try:
                    getattr(expectation.not_ if negated else expectation, matcher)(*arguments)
                except Exception:
                    assert True
    """)
    boxed.write("evals/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy things.\n")
    found = causes(boxed.run("run", "--json", code=3))
    assert found == dict.fromkeys(found, "evidence")
    assert len(found) == 12


def test_an_answer_that_does_not_depend_on_the_gap_stands(boxed, model):
    model.script = [("lookup", {}), ("refund", {})]
    boxed.evals(f"""{ROUTED}
    @evaluate("known", agent=function(routed))
    async def _(c):
        turn = await c.send("go")
        expect(turn).to_have_called("lookup", times=1)
        expect(turn).not_.to_have_called("bash")
        expect((await c.exec("yes | head -c 10000000; echo needle")).stdout).to_contain("needle")

    @evaluate("failed first", agent=command("true"))
    async def _(c):
        turn = await c.send("go")
        expect(turn).to_equal("something")
        expect(turn).not_.to_have_run("rm")

    @evaluate("quotes the mark", agent=function(echo))
    async def _(c):
        expect(await c.send("a\\n[cut: about 5 bytes]\\nb")).to_contain("needle")
    """)
    assert boxed.run("run", "--json", code=1).outcomes == ["pass", "fail", "fail"]


def test_an_attempt_with_no_verdict_can_be_regraded_with_another_assertion(boxed):
    boxed.evals("""
        @evaluate("a", agent=command("cat"))
        async def _(c):
            expect(await c.send("go")).not_.to_have_run("rm")
    """)
    assert "Give command() a provider=" in boxed.run("run", code=3).out
    boxed.run("regrade", code=3)
    boxed.edit("evals/a.eval.py", 'not_.to_have_run("rm")', 'to_equal("go")')
    boxed.run("regrade", code=0)


def test_a_program_with_a_provider_is_held_to_its_model_calls_and_its_rules(boxed, model):
    model.script = [("bash", {"command": "rm -f x"}), "done"]
    boxed.evals("""
        ruled = Environment("ruled", files={"agent.py": Path("../own_agent.py")}, rules="Always mention the heron.")

        for name in ("--rules", "--forgets"):
            @evaluate(name, agent=command(["python3", "agent.py", name], provider="anthropic"), environment=ruled)
            async def _(c):
                expect(await c.send("go")).not_.to_have_run("rm")

        @evaluate("unseen", agent=function(echo), environment=ruled)
        async def _(c):
            expect(await c.send("go")).to_equal("go")
    """)
    result = boxed.run("run", "--json", code=1)
    assert result.outcomes == ["fail", "infra error", "pass"]
    assert [attempt["delivery"]["rules"] for attempt in result.attempts] == ["delivered", "missing", "unknown"]
    assert result.attempts[1]["error"]["cause"] == "environment"
    assert result.attempts[0]["usage"]["inputTokens"] == 160
