"""What user code can say of an attempt's fairness, and where its synchronous code runs."""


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
