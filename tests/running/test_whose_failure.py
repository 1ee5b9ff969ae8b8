"""Whose failure an attempt's end is, and where its synchronous code runs."""

import itertools

from support.model import Hang, Status


def test_the_agents_failure_counts_whatever_its_other_calls_are_going_through(project, model):
    tries = itertools.count()

    def script(request):
        asked = request.body["model"]
        if asked == "limited" and next(tries) % 2:
            return Status(529)
        return {"down": Status(529), "silent": Hang, "gone": Status(404)}.get(asked, "done")

    model.script = script
    project.evals("""
        import httpx

        async def agent(prompt, ctx):
            route = await ctx.model("anthropic")
            client = httpx.AsyncClient(base_url=route.base_url, headers={"x-api-key": route.api_key}, verify=False)

            def ask(model):
                return client.post("/v1/messages", json={"model": model, "messages": []}, timeout=60)

            await ask("any")
            while prompt == "loops":
                await ask("limited")
                await asyncio.sleep(0.3)
            if prompt in ("crashes", "leaves a call behind"):
                ctx.state = asyncio.create_task(ask("down" if prompt == "crashes" else "silent"))
                await asyncio.sleep(0.5 if prompt == "crashes" else 3.5)
                return str(1 / (prompt != "crashes"))
            if prompt == "lists models":
                (await client.get("/v1/models")).raise_for_status()
            await ask("gone")

        for name in ("loops", "crashes", "leaves a call behind", "lists models", "tries a model that is gone"):
            @evaluate(name, agent=function(agent), timeout=3 if name == "loops" else 60)
            async def _(c, name=name):
                expect(await c.send(name)).to_equal("1.0")
    """)
    result = project.run("run", "--json", code=1, env={"FAIRTRIAL_PATIENCE": "1m"})
    assert result.outcomes == ["fail", "fail", "pass", "infra error", "infra error"]
    assert "refused GET /v1/models" in result.attempts[3]["error"]["message"]
    assert result.json["runs"][0]["stoppedBy"] == "finished"


def test_an_infra_error_from_any_user_code_leaves_the_attempt_uncounted(project):
    project.source(
        "suites.py",
        """
        from fairtrial.app import Case, Evals, Suite, say

        def down(*arguments):
            raise InfraError("the database is down")

        def suites(agent=echo, criteria=(), **options):
            cases = [Case("c", steps=[say("x", criteria=criteria)])]
            return Evals(agent=agent, suites=[Suite("s", cases=cases)], **options)

        agent = suites(lambda prompt: down())
        setup = suites(setup=down)
        cleanup = suites(cleanup=down)
        judge = suites(criteria=["kind"], judge=down)
        """,
    )
    project.evals("""
        @evaluate("body", agent=function(echo))
        async def _(c):
            expect(await c.send("x")).to_equal("y")
            raise InfraError("the database is down")
    """)
    attempts = project.run("run", "--json", code=3).attempts
    for export in ("agent", "setup", "cleanup", "judge"):
        attempts += project.run("app", "run", "--entry", "suites.py", "--export", export, "--json").attempts
    assert len(attempts) == 5
    for attempt in attempts:
        assert (attempt["outcome"], attempt["error"]["message"]) == ("infra error", "the database is down")
    assert attempts[0]["error"]["at"] == project.place("evals/a.eval.py", "raise InfraError")


def test_an_attempts_synchronous_code_stays_on_one_thread(project):
    project.source(
        "suites.py",
        """
        import sqlite3
        from fairtrial.app import Case, Evals, Suite, say

        def agent(prompt, ctx):
            time.sleep(0.01)
            return str(ctx.state.execute("SELECT 1").fetchone())

        cases = [Case(f"c{n}", steps=[say("x"), say("y")]) for n in range(20)]
        evals = Evals(
            agent=function(agent), suites=[Suite("s", cases=cases)], concurrency=8,
            setup=lambda ctx: sqlite3.connect(":memory:"), cleanup=lambda ctx: ctx.state.close(),
        )
        """,
    )
    result = project.run("app", "run", "--entry", "suites.py", "--json", code=0)
    assert result.outcomes == ["pass"] * 20
    assert not [attempt for attempt in result.attempts if "cleanupError" in attempt]


def test_a_mistake_in_the_body_is_not_the_agents_fail(project):
    mistakes = [
        "undefined",
        "c.sned('x')",
        "turn.answer",
        "c.exec('ls', cwd='src')",
        "case['anwser']",
        "c.upload(Path('missing'))",
        "await c.exec('ls', timeout='soon')",
    ]
    failures = ["json.loads(turn.text)", "{}['anwser']", "exec(turn.text)", "turn.output.name", "await c.resume(1)"]
    source = "import json\n"
    for number, line in enumerate(mistakes + failures):
        source += f'@evaluate("{number}", agent=function(echo), cases=[{{"key": "k", "answer": 1}}])\n'
        source += f"async def _(c, case):\n    turn = await c.send('prose')\n    {line}\n"
    project.evals(source)
    attempts = project.run("run", "--json", code=1).attempts
    assert [each["outcome"] for each in attempts] == ["infra error"] * len(mistakes) + ["fail"] * len(failures)
    assert attempts[0]["error"]["cause"] == "evaluation"
    assert attempts[0]["error"]["at"] == project.place("evals/a.eval.py", "undefined")
