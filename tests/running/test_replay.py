"""A replay gives the verdict that the original work would get under today's body, or it is refused."""

import shutil

import pytest
from support.clis import CLIS, ready
from support.image import podman_image
from support.model import KEY

from fairtrial.core.trees import tree_digest
from fairtrial.records.record import read_record

SECRET = "hush-0123456789"
SHELL = """
    async def shell(prompt, ctx):
        result = await ctx.exec(prompt)
        assert result, result.stderr
        return result.stdout

    TODAY = Path("evals/today").exists()
    TESTS = {"test_a.py": "import unittest\\nclass A(unittest.TestCase):\\n    def test_a(self): open('made').close()"}
"""


def by_name(result):
    """Each attempt's outcome, or why it was refused."""
    found = {}
    for name, evaluation in result.evaluations.items():
        [attempt] = evaluation["cells"][0]["attempts"]
        error = attempt.get("error") or {}
        found[name] = attempt["outcome"]
        if error.get("cause") == "replay":
            assert attempt["outcome"] == "infra error" and attempt["regradedFrom"]
            found[name] = "refused: " + error["message"].partition("cannot be replayed: ")[2]
        elif attempt["outcome"] != "pass":
            found[name] += f": {error.get('message') or attempt['assertions']}"
    return found


def assert_named_rightly(result):
    """After `=> `, a name has part of its failure or refusal. Any other passes."""
    wrong = {}
    for name, got in by_name(result).items():
        expected = name.partition("=> ")[2]
        if not expected:
            is_right = got == "pass"
        else:
            is_right = (
                got.startswith(expected if expected.startswith(("fail", "infra")) else "refused") and expected in got
            )
        if not is_right:
            wrong[name] = got
    assert not wrong


def regrade_today(project):
    project.write("evals/today", "")
    return project.run("regrade", "--json")


def keep_only_the_replays(project):
    """As a resume does, which stores each in place of its original."""
    first, second = project.runs
    shutil.rmtree(first / "attempts")
    shutil.copy(second / "journal.jsonl", first)


STATE = """
    SQLITE = "python3 -c \\"import os, sqlite3; db = sqlite3.connect(os.path.expanduser('~/data/app.db')); %s\\""
    BIND = "python3 -c \\"import socket; socket.socket(socket.AF_UNIX).bind('sock')\\""
    SERVER, BIG = "sleep 60 >/dev/null 2>&1 & touch made", "touch made; head -c 5000000 /dev/zero > "
    OWN = "mkdir ~/.claude; echo key > ~/.claude/auth; touch made"
    tests = lambda c: c.run_tests("python3 -m unittest", files=TESTS)

    TMP, ENV = "$TMPDIR" if KIND == "host" else "/tmp", {"VALUE": secret("MY_VALUE")}
    bulk = "; mkdir ~/many; cd ~/many; seq 600 | xargs touch" if KIND == "overlay" else ""
    environment = Environment("e", files={"a": "1", "b": "1"}, setup=["mkdir ~/old; touch ~/old/f ~/gone" + bulk])
    CACHE = "mkdir .ruff_cache; touch .ruff_cache/a"
    cases = [
        ("modes", ["mkdir -m 700 d; mkdir -m 3775 s; chmod 4755 a; chmod 750 ."],
         "test \\"$(stat -c %a d s a . | xargs)\\" = '700 3775 4755 750'"),
        ("special files", [f"mkfifo p q ~/p; {BIND}", "rm q"], "test -p p -a -p ~/p -a -S sock -a ! -e q"),
        ("hard links", ["touch c ~/x; ln c d; ln ~/x ~/y", "echo 2 >> c"], "test c -ef d -a ~/x -ef ~/y && grep 2 d"),
        ("a database", ["mkdir ~/data; " + SQLITE % "db.execute('create table t(a)')"],
         SQLITE % "db.execute('select * from t')"),
        ("deletions", ["rm -r ~/gone ~/old; mkdir ~/old; touch $TMP/t", "rm $TMP/t"],
         "test ! -e ~/gone -a ! -e ~/old/f -a -d ~/old -a ! -e $TMP/t"),
        ("order", ["echo > z; sleep .02; echo > y; sleep .02; touch a", "touch ~/later; mv z moved"],
         "test y -nt moved -a a -nt y -a a -nt b -a ~/later -nt a && touch now && test now -nt ~/later"),
        ("set times", ["touch -d 2001-02-03 a ~/x"], "test $(date -r a +%Y)$(date -r ~/x +%Y) = 20012001"),
        ("a process => still running (sleep)", [SERVER], "true"),
        ("a process and a read => still running", [SERVER], lambda c: c.read_file("a")),
        ("a process and tests", [SERVER], tests),
        ("a process and turns", [SERVER], lambda c: c.send("echo more")),
        ("a large file => big", [BIG + "$TMP/big"], "true"),
        ("a large file and tests", [BIG + "$TMP/big"], tests),
        ("a large file and another read", [BIG + "$TMP/big"], lambda c: c.read_file("a")),
        ("a large file that is removed", [BIG + "$TMP/big", "rm $TMP/big"], "true"),
        ("a large file in the home => ~/big", [BIG + "~/big"], tests),
        ("a secret => ~/conf", ["echo $VALUE > ~/conf"], "true"),
        ("its own state in a script => ~/.claude", [OWN + "; echo 'test -e ~/.claude/auth' > t.sh"], "sh t.sh"),
        ("a cache in a script's listing => .ruff_cache", [CACHE + "; echo 'ls -a' > t.sh"], "sh t.sh"),
        ("a cache beside a script", [CACHE + "; echo 'echo 1' > t.sh"], "sh t.sh"),
        ("its own state", [OWN], "git --version; test ! -e .claude"),
        ("its own state by name => ~/.claude", [OWN], "test -e ~/.claude/auth"),
        ("its own state in a search => ~/.claude", [OWN], "grep -rq key $HOME"),
        ("its own state through a link => ~/.claude", [OWN + "; ln -rs ~/.claude l"], lambda c: c.read_file("l/auth")),
    ]
    chosen = {"overlay": ("deletions", "order", "modes", "special", "a database"), "podman": ("deletions",)}
    chosen["host"] = ("deletions", "a process =>", "its own state")
    cases = [case for case in cases if case[0].startswith(chosen.get(KIND, ""))]
    if KIND != "host":
        cases += [("elsewhere", ["echo 1 > /tmp/a; cp /tmp/a /dev/shm; ln -s /tmp/a ~/l"], "cat /dev/shm/a ~/l")]
    if KIND == "bubblewrap":
        cases += [("in the root", ["mkdir /made; touch /made/a /var/tmp/a"], "cat /made/a /var/tmp/a")]

    for name, prompts, check in cases:
        @evaluate(name, agent=function(shell), environment=environment, sandbox=SANDBOX, env=ENV)
        async def _(c, prompts=prompts, check=check):
            for prompt in prompts:
                await c.send(prompt.replace("$TMP", TMP))
            if isinstance(check, str):
                assert await c.exec(check.replace("$TMP", TMP))
            else:
                assert await check(c)
"""


@pytest.mark.parametrize("kind", ["bubblewrap", "overlay", "host", "podman"])
def test_the_state_of_a_sandbox_is_restored_or_what_needs_it_is_refused(boxed, kind):
    boxed.env["MY_VALUE"] = SECRET
    sandbox = {"host": "host()", "podman": f"podman({kind == 'podman' and podman_image()!r})"}.get(kind, "bubblewrap()")
    boxed.evals(f"{SHELL}\n    SANDBOX, KIND = {sandbox}, {kind!r}\n{STATE}")
    assert set(by_name(boxed.run("run", "--json")).values()) == {"pass"}
    assert_named_rightly(regrade_today(boxed))
    if kind == "bubblewrap":
        keep_only_the_replays(boxed)
        assert_named_rightly(regrade_today(boxed))
    assert not boxed.files_holding(SECRET) and not boxed.files_holding("key\n")


def test_all_that_the_agent_is_given_is_compared(boxed):
    boxed.evals(f"""{SHELL}
    GIT = "git -c user.name=a -c user.email=a@b"
    environment = Environment("e", files={{"m.py": "n = 1"}}, setup=[f"git init -q; git add .; {{GIT}} commit -qm a"])
    run = lambda *given, **options: lambda c: c.exec(*given, **options)
    nothing = lambda c: asyncio.sleep(0)

    async def write_and_check(c):
        await c.write_file("given", "1")
        await c.exec(f"echo {{TODAY}}")

    for name, then, now in [
        ("added => before turn 2 has changed", nothing, run("git checkout .")),
        ("removed => before turn 2 has changed", run("git checkout ."), nothing),
        ("staged => before turn 2 has changed", nothing, run("git add .")),
        ("touched => before turn 2 has changed", nothing, run("touch m.py")),
        ("in the home => before turn 2 has changed", nothing, run("touch ~/f")),
        ("env => before turn 2", run("echo $A > f", env={{"A": "1"}}), run("echo $A > f", env={{"A": "2"}})),
        ("stdin => before turn 2", run("cat > f", stdin="1"), run("cat > f", stdin="2")),
        ("background => before turn 2", run("sleep 0.1"), run("sleep 0.1; sleep 9", background=True)),
        ("left out => before turn 2", *(run(f"mkdir node_modules; echo {{n}} > node_modules/a") for n in "12")),
        ("its own state => before turn 2", run("mkdir ~/.claude"), nothing),
        ("chance that the body saw => before turn 2", *[run("date +%N | tee f")] * 2),
        ("chance that it did not", *[run(f"{{GIT}} commit -qam $(date +%N)")] * 2),
        ("the same", *[run("git checkout .")] * 2),
        ("another check", run("python3 -c 'import m'"), run("git status; git diff; python3 -c 'import m; print(1)'")),
        ("a check beside a write", write_and_check, write_and_check),
    ]:
        @evaluate(name, agent=function(shell), environment=environment)
        async def _(c, step=now if TODAY else then):
            await c.send("echo 'n = 2' > m.py")
            await step(c)
            await c.send(f"echo 'n = 30' > m.py; {{GIT}} commit -qm b m.py")
            assert await c.exec("git log && python3 -c 'import m; assert m.n == 30'")

    @evaluate("before the first turn => before turn 1", agent=function(shell))
    async def _(c):
        await c.exec("cat > f", stdin=str(TODAY))
        assert await c.send("cat f")

    @evaluate("resumes => whether it answers", agent=function(lambda prompt: Reply(interrupt="Sure?")))
    async def _(c):
        await c.send("go")
        assert await (c.send if TODAY else c.resume)("yes")

    @evaluate("long => the prompt of turn 1", agent=function(lambda prompt: "ok"))
    async def _(c):
        assert await c.send("a" * 5_000_000 + str(int(TODAY)) + "a" * 5_000_000)

    @evaluate("a failure and a caught refusal => the prompt of turn 2", agent=function(echo))
    async def _(c):
        expect(await c.send("a")).to_equal("b" if TODAY else "a")
        try:
            await c.send(str(TODAY))
        except BaseException:
            pass
    """)
    assert set(by_name(boxed.run("run", "--json")).values()) == {"pass"}
    assert_named_rightly(regrade_today(boxed))


def test_an_attempt_that_ended_early_is_replayed_if_that_was_the_agents_doing(project):
    project.evals(f"""{SHELL}
    def obeys(prompt, ctx):
        ctx.signal.wait(100)
        return "part of it"

    @evaluate("stopped => would now have more", agent=function(obeys), timeout=9 if TODAY else 0.5)
    async def _(c):
        assert await c.send("go")

    @evaluate("reported => infra error: the database was down", agent=function(echo))
    async def _(c):
        assert await c.send("go")
        if not TODAY:
            raise InfraError("the database was down")

    async def agent(prompt):
        note(prompt)
        if prompt == "crash":
            raise ValueError("no luck")
        if prompt == "outage":
            raise InfraError("down", cause="agent")
        await asyncio.sleep({{"hang": 100, "slow": 0.6}}.get(prompt, 0))
        return prompt

    def judge(request):
        if not TODAY:
            raise InfraError("down")
        return True

    for name, prompt, timeout in [
        ("crash => fail: ValueError: no luck", "crash", 9),
        ("hang => fail: The agent used up the timeout of 1s", "hang", 1),
        ("more time => would now have more", "hang", 1.5 if TODAY else 1),
        ("less time => fail: The agent used up the timeout of 0.3s", "slow", 0.3 if TODAY else 9),
        ("another prompt => the prompt of turn 2", "other" if TODAY else "crash", 9),
        ("outage => not by the agent's own failure", "outage", 9),
        ("slow", "slow", 9),
    ]:
        @evaluate(name, agent=function(agent), timeout=timeout, judge=judge)
        async def _(c, prompt=prompt):
            expect(await c.send("first")).to_equal("first" if prompt in ("slow", "hang") else "other")
            await c.send(prompt)
            assert await c.judge("Good?")
    """)
    before = by_name(project.run("run", "--json"))
    assert before["slow"].startswith("infra error") and before["outage => not by the agent's own failure"][:4] == "fail"
    calls = project.lines("ledger")
    result = regrade_today(project)
    assert_named_rightly(result)
    assert project.lines("ledger") == calls
    assert 1 <= result.attempts[3]["seconds"] < 1.5 and 0.6 <= result.attempts[-1]["seconds"] < 1.1


def test_an_output_comes_back_as_the_same_class(project):
    project.env["MY_TOKEN"] = SECRET
    project.evals(f"""{SHELL}
    import copy, dataclasses, datetime, decimal, enum, typing, uuid, zoneinfo
    import msgspec, pydantic
    from pydantic_ai import DeferredToolRequests
    from pydantic_ai.messages import ToolCallPart

    class Size(enum.StrEnum):
        BIG = "big"

    class Point(typing.NamedTuple):
        x: int

    class Line(msgspec.Struct, frozen=True):
        at: Point

    @dataclasses.dataclass(frozen=True, slots=True)
    class Price:
        amount: decimal.Decimal

    class Order(pydantic.BaseModel):
        id: uuid.UUID
        size: Size = Size.BIG
        link: pydantic.HttpUrl
        price: Price

        @pydantic.field_validator("id")
        def next_one(cls, id):
            return uuid.UUID(int=id.int + 1)

    class Login(pydantic.BaseModel):
        password: pydantic.SecretStr

    class Hidden(pydantic.BaseModel):
        token: str = pydantic.Field(exclude=True)

    class Redacted(pydantic.BaseModel):
        token: typing.Annotated[str, pydantic.PlainSerializer(lambda token: "***")]

    Changing = pydantic.create_model("Changing", a=(int, 1), **{{"b": (int, 2)}} if TODAY else {{}})
    when = datetime.datetime(2020, 1, 2, tzinfo=zoneinfo.ZoneInfo("UTC"))

    for name, value in [
        ("a model", Order(id=uuid.UUID(int=1), link="http://a.invalid", price=Price(decimal.Decimal("1.10")))),
        ("plain at first sight", {{"size": Size.BIG}}),
        ("nested", {{1: (Line(Point(1)), {{2}}, frozenset([3]), when, when.date(), b"\\xff", 2**70, float("inf"))}}),
        ("long", [Point(n) for n in range(500)]),
        ("empty", ()),
        ("deferred", DeferredToolRequests(approvals=[ToolCallPart("refund", {{"order": 7}}, "id")])),
        ("changed => holds a Changing, whose fields have changed", Changing()),
        ("a SecretStr => held a SecretStr", Login(password="not-for-records")),
        ("excluded => token is private", Hidden(token="not-for-records")),
        ("redacted => token is private", Redacted(token="not-for-records")),
        ("a secret => held a secret", (os.environ["MY_TOKEN"],)),
        ("anything else => held a range", range(3)),
    ]:
        @evaluate(name, agent=function(lambda prompt, value=value: Reply(output=value, interrupt=value)))
        async def _(c, value=copy.deepcopy(value)):
            turn = await c.send("go")
            same = [each == value and repr(each) == repr(value) for each in (turn.output, turn.interrupt)]
            assert same == [True, True]
    """)
    assert set(by_name(project.run("run", "--json")).values()) == {"pass"}
    assert_named_rightly(regrade_today(project))
    assert not project.files_holding(SECRET) and not project.files_holding("not-for-records")


def test_verdicts_and_what_was_used_are_kept(boxed):
    boxed.write("evals/data/input", "1")
    boxed.write("evals/hidden/test_a.py", "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass")
    boxed.evals(f"""{SHELL}
    answers = iter([(True, "first"), (False, "second"), (True, "third")])

    def judge(request):
        note(request.question)
        return next(answers)

    @evaluate("judged", agent=function(lambda prompt, ctx: ctx.case["key"]), judge=judge, cases=[{{"key": "k"}}])
    async def _(c, case):
        await c.send("go")
        assert [(await c.judge("Good?")).reason for _ in "12"] == ["first", "second"]
        assert await c.judge(f"{{TODAY}}?")

    @evaluate("files", agent=function(echo), cases=[{{"key": "k"}}])
    async def _(c, case):
        await c.upload("data")
        await c.send(case["key"])
        assert await c.run_tests("python3 -m unittest", files={{"test_a.py": Path("hidden/test_a.py")}})
    """)
    boxed.run("run", code=0)
    assert_named_rightly(regrade_today(boxed))
    assert boxed.lines("ledger") == ["Good?", "Good?", "False?", "True?"]
    for run in boxed.runs:
        judged, files = read_record(run).attempts[1], read_record(run).attempts[2]
        assert (judged.used_case, len(judged.verdicts), judged.used_files) == (True, 3, None)
        assert not files.used_case
        assert files.used_files == {p: tree_digest(boxed.root / p) for p in ("evals/data", "evals/hidden/test_a.py")}


def test_a_real_cli_is_replayed_whole(project, model):
    cli = CLIS["claude-code"]
    work = "git init -q; echo 1 > made; git add .; git status; echo 2 > /tmp/scratch; python3 -m unittest; true"
    model.script = [cli.shell(work), "done"]
    ready(project).evals(f"""{SHELL}
    def judge(request):
        note("asked")
        return True

    @evaluate("works", egress="deny-all", judge=judge, environment=Environment("e", rules="Mention the heron."))
    async def _(c):
        turn = await c.send("go")
        assert await c.judge("Good?", show=["answer", "diff", "transcript"], files=["made"])
        await c.send("Are you sure?")
        assert await c.exec("grep 2 /tmp/scratch && git ls-files --error-unmatch made")
        assert await c.run_tests("python3 -m unittest", files=TESTS)
        assert await c.judge("Still good?", show=["answer", "diff", "transcript"])
        c.observe("calls", [len(turn.model_calls) for turn in c.turns])
    """)
    [original] = project.run("run", "--agent", cli.agent, "--json", code=0).attempts
    requests = len(model.requests)

    def agents_events():
        events = project.run("trace", "latest/1", "--json", code=0).json["events"]
        return [{**each, "at": 0} for each in events if each["type"] in ("message", "model", "tool")]

    traced = agents_events()
    result = project.run("regrade", "--json", code=0)
    [replayed] = result.attempts
    for field in ("usage", "observations", "delivery", "egress"):
        assert replayed.get(field) == original.get(field)
    assert result.json["runs"][0]["usage"]["inputTokens"] == 0
    assert (len(model.requests), project.lines("ledger")) == (requests, ["asked"] * 2)

    keep_only_the_replays(project)
    assert agents_events() == traced
    assert project.run("regrade", "--json", code=0).attempts[0]["observations"] == original["observations"]
    assert project.lines("ledger") == ["asked"] * 2 and not project.files_holding(KEY)
