"""What ends a turn, an attempt or the whole run, and whose failure it is."""

import pytest
from support import needs
from support.trouble import TOO_FAST, TOO_LONG, InStream, Refuse, Say, attempts_by_name, endings, evaluations, holds_key

CLIS = """
    CLIS = {
        "claude": claude_code("claude-sonnet-5"),
        "codex": codex("gpt-5.5"),
        "gemini": gemini_cli("gemini-3.8-flash"),
        "opencode": opencode("anthropic/claude-sonnet-5"),
        "pi": pi("openrouter/openai/gpt-5.5"),
    }
"""
NAMES = ["claude", "codex", "gemini", "opencode", "pi"]
FLAGGED = {"code": 403, "message": "Input was flagged for moderation", "metadata": {"flagged_input": "rate_limit"}}
STOPS = {
    "quota": InStream({"code": "insufficient_quota", "message": "You exceeded your current quota."}),
    "spend": Refuse(
        400, {"type": "invalid_request_error", "message": "You have reached your specified API usage limits."}
    ),
    "model": Refuse(404, {"type": "not_found_error", "message": "model: claude-sonet-5"}),
}
SCRIPTS = {
    "refusal": lambda seen: Say("" if seen.wire == "gemini" else "I can't help.", stop="refusal"),
    "limit": lambda seen: Say("blah", stop="max_tokens"),
    "overflow": lambda seen: Refuse(400, TOO_LONG[seen.wire]),
    "flagged": lambda seen: Refuse(403, FLAGGED),
    "loop": lambda seen: Say(call=("list_directory", {"dir_path": "."})),
}


def test_a_cli_that_is_refused_or_cut_off_has_had_its_turn_and_one_that_overflows_has_failed(boxed, troubled):
    boxed.env["PATH"] = needs.path_with_new_node()
    troubled.scripts = SCRIPTS
    evaluations(
        boxed,
        CLIS
        + """
    for name, agent in CLIS.items():
        asks(f"refusal.{name}", agent, stop="refusal")
        asks(f"limit.{name}", agent, stop="max_tokens")
        asks(f"overflow.{name}", agent)
    asks("flagged.pi", CLIS["pi"], stop="refusal")
    asks("loop.gemini", CLIS["gemini"])
    """,
    )
    result = boxed.run("run", "--json", "--concurrency", 4, timeout=600)
    expected = {"flagged.pi": "pass", "loop.gemini": "fail agent"}
    for name in NAMES:
        expected |= {f"refusal.{name}": "pass", f"limit.{name}": "pass", f"overflow.{name}": "fail agent"}
    assert endings(result) == expected, result
    assert not holds_key(boxed, result)


def test_the_same_endings_on_every_wire_and_the_exits_of_a_program(boxed, troubled):
    troubled.scripts = SCRIPTS
    evaluations(
        boxed,
        """
        for wire in WIRES:
            asks(f"refusal.{wire}", program(wire, True), stop="refusal")
            asks(f"limit.{wire}", plain(wire, False), stop="max_tokens")
            asks(f"overflow.{wire}", program(wire, False))
        asks("flagged", program("chat", False))
        for code in (1, 2, 126, 127, 137):
            asks(f"exit.{code}", command(f"exit {code}"))
        """,
    )
    result = boxed.run("run", "--json", code=1)
    expected = dict.fromkeys(["flagged", "exit.1", "exit.2", "exit.137"], "fail agent")
    expected |= dict.fromkeys(["exit.126", "exit.127"], "infra error agent")
    for wire in ("messages", "chat", "responses", "gemini"):
        expected |= {f"refusal.{wire}": "pass", f"limit.{wire}": "pass", f"overflow.{wire}": "fail agent"}
    assert endings(result) == expected, result


@pytest.mark.parametrize(
    ("why", "agent"),
    [
        ("quota", 'codex("gpt-5.5")'),
        ("quota", 'plain("chat", True)'),
        ("spend", 'program("messages", True)'),
        ("model", 'claude_code("claude-sonnet-5")'),
        ("model", 'plain("gemini", False)'),
    ],
)
def test_what_no_later_attempt_could_get_past_stops_the_run_resumably(boxed, troubled, why, agent):
    boxed.env["PATH"] = needs.path_with_new_node()
    troubled.scripts["stop"] = lambda seen: STOPS[why]
    evaluations(boxed, f'asks("stop", {agent}, runs=2)')
    result = boxed.run("run", "--json", "--concurrency", 1, code=3)
    assert result.outcomes == ["infra error", "skipped"]
    assert "No later attempt could succeed" in result.err
    troubled.scripts.clear()
    assert boxed.run("run", "--resume", "--json", code=0).outcomes == ["pass", "pass"]


def test_a_request_that_cannot_be_read_is_forwarded_and_recorded_and_hides_its_calls(boxed, troubled):
    troubled.scripts["odd"] = lambda seen: Say() if seen.number else Refuse(429, TOO_FAST)
    evaluations(
        boxed,
        """
        def odd(name, agent):
            @evaluate(name, agent=agent)
            async def _(c):
                turn = await c.send(f"SCRIPT:odd.{name}")
                expect(turn).to_contain("finished")
                expect(turn).not_.to_have_called("refund")

        for wire in WIRES:
            for spoil in ("text", "gzip", "shape"):
                odd(f"{wire}-{spoil}", function(plain(wire, False, spoil=spoil)))
        odd("program", program("chat", True, spoil="gzip"))
        """,
    )
    result = boxed.run("run", "--json", code=3)
    assert set(endings(result).values()) == {"infra error evidence"}, result
    for name, attempt in attempts_by_name(result).items():
        assert attempt["assertions"][0]["status"] == "passed"
        assert attempt["usage"]["inputTokens"] > 0, name
    events = boxed.run("trace", attempts_by_name(result)["chat-text"]["id"], "--json", code=0).json["events"]
    assert [event["request"] for event in events if event["type"] == "model"] == ["SCRIPT:odd.chat-text"] * 2
    assert not holds_key(boxed, result)


def test_a_stream_that_asks_for_no_usage_is_not_free(project, troubled):
    def strict(seen):
        if "stream_options" in seen.body:
            return Refuse(422, {"message": "Extra inputs are not permitted: stream_options"})
        return Say()

    troubled.scripts = {"mute": lambda seen: Say(has_usage=False), "strict": strict}
    evaluations(project, 'for name in ("usual", "mute", "strict"): asks(name, plain("chat", True))')
    attempts = attempts_by_name(project.run("run", "--json", code=0))
    assert attempts["usual"]["usage"]["inputTokens"] == 80
    assert "usage" not in attempts["usual"]["turns"][0]["text"]
    for name in ("mute", "strict"):
        assert attempts[name]["usage"]["outputTokens"] == len("finished") / 4
    assert "tokens are estimated" in project.run("trace", attempts["mute"]["id"], code=0).out
