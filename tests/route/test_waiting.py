"""A provider's passing trouble is waited out, off the clock, whatever makes the call."""

import signal

import pytest
from support import needs
from support.model import KEY
from support.project import wait_until
from support.trouble import (
    OVERLOADED,
    TOO_FAST,
    TOO_LONG,
    Halfway,
    InStream,
    Late,
    Pings,
    Refuse,
    Say,
    attempts_by_name,
    endings,
    evaluations,
    holds_key,
)

TOO_MUCH = Refuse(400, TOO_LONG["chat"])
GEMINI_LIMIT = {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "3s"}]}
IN_FLIGHT = {"code": 402, "metadata": {"limit_source": "openrouter_in_flight_budget"}}


def at_first(step, tries=1):
    return lambda seen: step if seen.number < tries else Say(f"finished {KEY}")


def test_every_kind_of_caller_gets_past_an_overload_and_a_limit_inside_a_stream(boxed, troubled):
    def script(seen):
        return [InStream(TOO_FAST), OVERLOADED, Say(f"finished {KEY}")][seen.number]

    troubled.scripts["rough"] = troubled.scripts["accountant"] = script
    evaluations(
        boxed,
        """
        import anthropic, openai

        for stream in (False, True):
            for wire in WIRES:
                asks(f"accountant.{wire}-{stream}", program(wire, stream))
            for wire in ("messages", "chat", "responses"):
                for manner in ("sync", "awaiting", "blocking"):
                    asks(f"rough.{wire}-{stream}-{manner}", with_sdk(wire, stream, manner))
        """,
    )
    result = boxed.run("run", "--json", "--concurrency", 26, code=0)
    assert result.outcomes == ["pass"] * 26
    assert {attempt["usage"]["cacheReadTokens"] for attempt in result.attempts} <= {20, 40}
    assert len(troubled.requests) == 3 * 26
    assert not holds_key(boxed, result)


def test_waits_are_off_the_clock_and_only_the_agents_own_time_fails_it(boxed, troubled):
    troubled.scripts = {
        "storm": lambda seen: Refuse(429, TOO_FAST) if seen.age < 9 else Say(),
        "overload": lambda seen: OVERLOADED if seen.age < 9 else Say(),
        "delay": at_first(Refuse(429, GEMINI_LIMIT)),
        "budget": at_first(Refuse(402, IN_FLIGHT, {"retry-after": "1"})),
        "hang": lambda seen: Late(6, Refuse(503, {})) if seen.number == 0 else Say(),
        "stall": lambda seen: Late(7, Say()),
        "pings": lambda seen: Pings,
        "slow": lambda seen: Late(0.3, Say()),
        "silent": lambda seen: Late(60, Say()),
        "hidden": lambda seen: Refuse(429, TOO_FAST, {"retry-after": "6"}) if seen.number == 0 else TOO_MUCH,
        "lost": at_first(Late(60, Say())),
        "judge": lambda seen: (
            OVERLOADED if seen.age < 9 else Say(call=("final_result", {"reason": "r", "passed": True}))
        ),
    }
    evaluations(
        boxed,
        """
        def busy(prompt, ctx):
            while not ctx.signal.is_set():
                plain("chat", False)("SCRIPT:slow", ctx)

        def gives_up(prompt, ctx):
            try:
                return plain("chat", False, timeout=4)(prompt, ctx)
            except TimeoutError:
                return "Sorry."

        def dawdles(prompt, ctx):
            time.sleep(3)
            return plain("chat", False)(prompt, ctx)

        def asks_again(prompt, ctx):
            gives_up(prompt, ctx)
            return busy(prompt, ctx)

        def deals_with_it(prompt, ctx):
            for _ in range(2):
                try:
                    plain("chat", False)(prompt, ctx)
                except Exception as error:
                    if getattr(error, "code", None) == 400:
                        return "finished"

        asks("hidden.again", deals_with_it)
        asks("hidden.once", plain("chat", False))
        asks("overload.impatient", plain("chat", False, timeout=7))
        asks("storm", plain("chat", True), timeout=8, runs=50)
        asks("overload", program("messages", True), timeout=8)
        asks("delay", plain("gemini", True), timeout=8)
        asks("budget", plain("chat", False), timeout=8)
        asks("hang", dawdles, timeout=8)
        asks("stall", dawdles, timeout=8)
        asks("pings", plain("messages", True), timeout=6)
        asks("slow", busy, timeout=6)
        asks("silent.function", gives_up)
        asks("silent.program", program("chat", False, timeout=4))
        asks("lost", asks_again, timeout=6)

        @evaluate("judge", agent=function(echo), judge="google:gemini-3.8-flash", timeout=8)
        async def _(c):
            await c.send("go")
            assert await c.judge("SCRIPT:judge")
        """,
    )
    result = boxed.run("run", "--json", "--concurrency", 70)
    assert endings(result) == {
        **dict.fromkeys(["storm", "overload", "delay", "budget", "hang", "judge"], "pass"),
        **dict.fromkeys(["hidden.again", "overload.impatient"], "pass"),
        **dict.fromkeys(["pings", "stall", "hidden.once", "silent.function", "silent.program"], "infra error provider"),
        **dict.fromkeys(["slow", "lost"], "fail timeout"),
    }, result
    assert result.outcomes.count("pass") == 57
    # Fifty calls that each kept trying by themselves would have made several times as many.
    assert len(troubled.seen("storm")) < 250
    assert troubled.seen("delay")[1].age >= 3
    judged = boxed.run("trace", attempts_by_name(result)["judge"]["id"], "--json", code=0).json["events"]
    assert {event["agent"] for event in judged if event["type"] == "model"} == {"judge"}


def test_a_stream_that_breaks_is_tried_again_unseen_and_one_that_goes_on_is_passed_on_as_it_comes(boxed, troubled):
    boxed.env["PATH"] = needs.path_with_new_node()
    troubled.scripts = {
        "early": at_first(Halfway(0, TOO_FAST)),
        "late": at_first(Halfway(3, TOO_FAST)),
        "endless": lambda seen: Halfway(600),
    }
    evaluations(
        boxed,
        """
        import json, urllib.request
        from callers import arguments

        def reads_one_line(prompt, ctx):
            access = ctx.model("openai")
            body = json.dumps(arguments("chat", prompt, True)).encode()
            request = urllib.request.Request(f"{access.base_url}/chat/completions", body, {"x-api-key": access.api_key})
            with urllib.request.urlopen(request) as reply:
                return reply.readline().decode()

        for wire in WIRES:
            asks(f"early.{wire}", plain(wire, True))
        asks("late.cli", claude_code("claude-sonnet-5"))
        asks("late.function", plain("chat", True))
        asks("endless", reads_one_line, timeout=60)
        """,
    )
    result = boxed.run("run", "--json", "--concurrency", 7)
    found = endings(result)
    assert found.pop("late.function") == "infra error provider"
    assert set(found.values()) == {"pass"}, result
    assert attempts_by_name(result)["endless"]["usage"]["outputTokens"] > 0


WAITING = """
    import anthropic, openai

    asks("down.a", with_sdk("chat", True, "awaiting"))
    asks("down.b", with_sdk("messages", False, "sync"))
    asks("down.c", with_sdk("chat", False, "blocking"))
"""


@pytest.mark.parametrize("how", ["ctrl-c", "max-duration"])
def test_a_stop_ends_a_wait_even_in_an_agent_that_blocks_the_loop(project, troubled, how):
    troubled.scripts["down"] = lambda seen: Refuse(429, TOO_FAST, {"retry-after": "200"})
    evaluations(project, WAITING)
    process = project.start("run", "--json", *(["--max-duration", "4s"] if how == "max-duration" else []))
    if how == "ctrl-c":
        wait_until(lambda: troubled.requests)
        process.send_signal(signal.SIGINT)
    result = project.finish(process, code=130 if how == "ctrl-c" else 3, timeout=60)
    assert result.outcomes == ["cancelled"] * 3


def test_a_provider_that_is_down_for_good_stops_the_run_resumably(project, troubled):
    troubled.scripts["down"] = lambda seen: OVERLOADED
    evaluations(project, 'asks("down", plain("chat", False), runs=20)')
    result = project.run("run", "--json", "--concurrency", 4, code=3, env={"FAIRTRIAL_PATIENCE": "2s"})
    assert result.outcomes.count("skipped") >= 12
    assert "It was tried for 2s" in result.err
    troubled.scripts.clear()
    assert project.run("run", "--resume", "--json", code=0).outcomes == ["pass"] * 20


def test_an_agent_that_keeps_asking_again_still_runs_out_of_patience(project, troubled):
    troubled.scripts["down"] = lambda seen: OVERLOADED
    evaluations(
        project,
        """
        def insists(prompt, ctx):
            while not ctx.signal.is_set():
                try:
                    return plain("chat", False, timeout=0.3)(prompt, ctx)
                except OSError:
                    time.sleep(0.05)

        asks("down", insists)
        """,
    )
    result = project.run("run", "--json", code=3, env={"FAIRTRIAL_PATIENCE": "2s"}, timeout=60)
    assert endings(result) == {"down": "infra error provider"}


def test_the_analysis_waits_too_but_not_past_the_duration(project, troubled):
    answer = Say(call=("final_result", {"answers": [], "remarks": []}))
    troubled.scripts[""] = lambda seen: OVERLOADED if seen.number < 2 else answer
    project.config("analysis=Analysis(model='google:gemini-3.8-flash')")
    project.evals("""
        @evaluate("a", agent=function(echo))
        async def _(c):
            expect(await c.send("go")).to_contain("go")
    """)
    assert "The analysis failed" not in project.run("run", code=0).out
    assert len(troubled.requests) == 3

    troubled.scripts[""] = lambda seen: Refuse(429, TOO_FAST, {"retry-after": "200"})
    assert "The analysis failed" in project.run("run", "--max-duration", "3s", code=0, timeout=60).out
