"""`exp` checks earlier work again when only the checking has changed, and only where that is exact."""

from support import needs
from support.clis import CLIS
from support.reusing import foreseen, verbs

MAIN = "experiment = Experiment(runs=2)"


def test_profiles_with_one_function_are_two_agents(project):
    bot = "import functools\ndef bot(prompt, *, model):\n    return model"
    profile = "Profile(agent=function(functools.partial(bot, model=name)))"
    project.config(f"profiles={{name: {profile} for name in ('big', 'small')}}", bot)
    project.evals("@evaluate('e')\nasync def _(c):\n    expect(await c.send('q')).to_equal('big')")
    project.source("experiments/main.py", MAIN)
    project.run("exp", "main", "--profile", "big", code=0)
    assert foreseen(project, "--profile", "small")["e"] == [("execute", "changed: the profile")] * 2
    project.run("exp", "main", "--profile", "small", code=1)
    assert verbs(project, "--profile", "big") == {"e": "adopt adopt"}


def test_a_body_that_shares_state_with_the_agent_is_not_replayed(project):
    project.evals("""
        import datetime
        REFUNDS, COUNT = [], 0

        def agent(prompt, ctx):
            global COUNT
            note(prompt)
            COUNT += 1
            REFUNDS.append(prompt)
            Path(f"{prompt}.txt").write_text("done")
            return ctx.case["word"] if prompt == "case" else "done"

        with group("all", agent=function(agent), cases=[{"key": 1, "word": "done"}]):
            @evaluate("list")
            async def _(c, case):
                await c.send("list")
                assert "list" in REFUNDS and 1

            @evaluate("global")
            async def _(c, case):
                await c.send("global")
                assert COUNT and 1

            @evaluate("file")
            async def _(c, case):
                await c.send("file")
                assert Path("file.txt").read_text() and 1

            @evaluate("clock")
            async def _(c, case):
                began = datetime.datetime.now()
                await c.send("clock")
                assert began and 1

            @evaluate("case")
            async def _(c, case):
                assert await c.send("case") and 1

            @evaluate("turn")
            async def _(c, case):
                assert await c.send("turn") and 1
    """)
    project.source("experiments/main.py", "experiment = Experiment()")
    project.run("exp", "main", code=0)
    project.edit("evals/a.eval.py", " and 1", " and 2")
    regraded = project.run("regrade", "--json", code=3)
    assert regraded.outcomes == ["infra error"] * 4 + ["pass"] * 2
    assert "the body uses REFUNDS, which the agent may have used too" in regraded.attempts[0]["error"]["message"]

    project.edit("evals/a.eval.py", '"word": "done"', '"word": "other"')
    (project.root / "ledger").unlink()
    project.run("exp", "main", code=0)
    assert sorted(project.lines("ledger")) == ["case", "clock", "file", "global", "list"]


SANDBOXED = """
    environment = Environment("e", files={"calc.py": "def add(a, b):\\\\n    return 0\\\\n"})
    WORD = "Fixed"

    def judge(request):
        note(request.question, "../judged")
        return True

    @evaluate("fixes", agent=claude_code("m"), environment=environment, judge=judge, egress="deny-all")
    async def _(c):
        turn = await c.send("Fix add.")
        expect(turn).to_contain(WORD)
        expect(await c.run_tests("python3 -m unittest", files={"test_add.py": Path("hidden.py")})).to_pass()
        expect(await c.judge("Is it right?", show=["diff", "transcript"])).to_pass()
"""
HIDDEN = """
    import unittest, calc

    class Add(unittest.TestCase):
        def test_add(self):
            self.assertEqual(calc.add(2, 3), 5)
"""


def test_a_coding_agent_is_paid_once_for_each_thing_that_it_is_given(boxed, model):
    boxed.evals(SANDBOXED.replace("\\\\n", "\\n"))
    boxed.write("evals/hidden.py", HIDDEN)
    boxed.source("experiments/main.py", "experiment = Experiment()")
    model.script = [CLIS["claude-code"].shell("sed -i 's/0/a + b/' calc.py"), "Fixed."]

    def after(file, old, new, verb, code):
        boxed.edit(file, old, new)
        assert verbs(boxed) == {"fixes": verb}
        [attempt] = boxed.run("exp", "main", "--json", code=code).attempts
        return attempt, model.answered // 2, len(boxed.lines("../judged"))

    [first] = boxed.run("exp", "main", "--json", code=0).attempts
    attempt, *paid = after("evals/a.eval.py", "WORD =", "# A comment.\nWORD =", "adopt", 0)
    assert (attempt["assertions"][0]["at"], paid) == (boxed.place("evals/a.eval.py", "to_contain(WORD)"), [1, 1])
    attempt, *paid = after("evals/hidden.py", "5", "6", "regrade", 1)
    assert (attempt["regradedFrom"], attempt["usage"], paid) == (first["id"], first["usage"], [1, 1])
    assert after("evals/hidden.py", "6", "5", "adopt", 0)[1:] == (1, 1)
    assert after("evals/a.eval.py", '"fixes"', '"fixes", gate=False', "adopt", 0)[1:] == (1, 1)
    assert after("evals/a.eval.py", "Is it right?", "Is it good?", "regrade", 0)[1:] == (1, 2)
    assert after("evals/a.eval.py", '"Fixed"', '"Fix"', "regrade", 0)[1:] == (1, 2)
    assert after("evals/a.eval.py", "Fix add.", "Mend add.", "regrade", 0)[1:] == (2, 3)
    assert after("evals/a.eval.py", "return 0", "return  0", "execute", 0)[1] == 3

    boxed.edit("evals/a.eval.py", '"fixes"', '"mends"')
    assert verbs(boxed) == {"mends": "adopt"}


def test_a_tool_folder_is_an_input_by_what_it_holds(boxed):
    needs.program("bwrap")
    boxed.write("tools/bot", "#!/bin/sh\necho one\n").chmod(0o755)
    boxed.evals("""
        @evaluate("a", agent=command("bot"), sandbox=bubblewrap(tools=["../tools"]))
        async def _(c):
            expect(await c.send("q")).to_equal("one")
    """)
    boxed.source("experiments/main.py", "experiment = Experiment()")
    boxed.run("exp", "main", code=0)
    assert verbs(boxed, env={"ANYTHING": "else"}) == {"a": "adopt"}
    boxed.edit("tools/bot", "one", "two")
    assert foreseen(boxed) == {"a": [("execute", "changed: tools")]}


def test_a_judges_outage_and_its_rubric_do_not_cost_the_agents_work(project):
    project.evals("""
        def agent(prompt):
            note(prompt)
            return prompt

        def judge(request):
            rubric = Path("rubric.txt").read_text()
            # Spelled so that it is no input, as an outage is none.
            if os.getenv("fairtrial_outage".upper()):
                raise ConnectionError
            return request.answer in rubric

        @evaluate("a", agent=function(agent), judge=judge)
        async def _(c):
            await c.send("q")
            expect(await c.judge("Good?")).to_pass()
    """)
    project.source("experiments/main.py", MAIN)
    project.write("rubric.txt", "q")
    for command in ("exp main", "run"):
        project.run(*command.split(), env={"FAIRTRIAL_OUTAGE": "1"}, code=3)
    [resumed] = project.run("run", "--resume", "latest", "--json", code=0).attempts
    assert "regradedFrom" not in resumed
    project.run("exp", "main", code=0)
    project.write("rubric.txt", "r")
    project.run("exp", "main", code=1)
    assert len(project.lines("ledger")) == 3


def test_work_that_a_resume_checks_again_keeps_its_inputs(project):
    project.evals("""
        judge = lambda request: not os.getenv("fairtrial_outage".upper()) or 1 / 0

        @evaluate("a", agent=function(lambda prompt: Path("prompt.md").read_text()), judge=judge)
        async def _(c):
            await c.send("q")
            expect(await c.judge("Good?")).to_pass()
    """)
    project.source("experiments/main.py", "experiment = Experiment()")
    project.write("prompt.md", "one")
    project.run("exp", "main", env={"FAIRTRIAL_OUTAGE": "1"}, code=3)
    project.run("exp", "--resume", "latest", code=0)
    project.write("prompt.md", "two")
    assert foreseen(project)["a"] == [("execute", "changed: prompt.md")]


def test_a_file_that_the_agents_program_writes_for_the_body_is_not_replayed(project):
    project.evals("""
        agent = function(lambda prompt: os.system(f"echo {prompt} > ../out") or "")

        @evaluate("a", agent=agent, cases=[{"key": 1}, {"key": 2}])
        async def _(c, case):
            await c.send(str(case["key"]))
            assert int(Path("../out").read_text()) == case["key"]
    """)
    project.source("experiments/main.py", "experiment = Experiment(concurrency=1)")
    for _ in range(2):
        project.run("exp", "main", code=0)


def test_attempts_are_not_picked_for_a_second_draw_by_how_far_they_got(project):
    project.evals("""
        def agent(prompt, ctx):
            note(prompt)
            return "yes" if ctx.n % 2 else "no"

        @evaluate("a", agent=function(agent), gate=False)
        async def _(c):
            assert (await c.send("first")).text == "yes"
            await c.send("second")
    """)
    project.source("experiments/main.py", "experiment = Experiment(runs=4, concurrency=1)")
    project.run("exp", "main", code=0)
    project.edit("evals/a.eval.py", "second", "another")
    assert project.run("regrade", "--json", code=0).outcomes == ["infra error", "fail"] * 2
    assert "So will 2 beside them" in project.run("exp", "main", "--max-attempts", 1, code=3).out
    attempts = project.run("exp", "main", "--json", code=0).attempts
    assert not any("regradedFrom" in attempt for attempt in attempts)
    assert project.lines("ledger").count("first") == 8


def test_a_long_history_gives_no_attempt_a_choice_of_work(project):
    project.evals("""
        def agent(prompt):
            return "yes" if prompt[0] == "ab"[os.stat("../lucky").st_size % 2] else "no"

        for name in [f"{half}{n}" for half in "ab" for n in range(5)]:
            @evaluate(name, agent=function(agent), gate=False)
            async def _(c, name=name):
                if (await c.send(name)).text != "yes":
                    await c.send("Why, v0?")
                    assert False
    """)
    project.source("experiments/main.py", "experiment = Experiment()")
    # The halves pass by turns, so that each task soon has an earlier pass that could be replayed.
    for edit in range(4):
        project.write("../lucky", "." * edit)
        assert project.run("exp", "main", "--json", code=0).outcomes.count("pass") == 5
        project.edit("evals/a.eval.py", f"v{edit}", f"v{edit + 1}")
