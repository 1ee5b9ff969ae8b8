"""`fairtrial trace`, and the stored trace behind it."""

import gzip
import json
import shutil

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import needs
from support.model import KEY, Status

from fairtrial.core import secrets
from fairtrial.core.events import ModelCall
from fairtrial.core.turns import Usage
from fairtrial.records.format import Attempt
from fairtrial.records.traces import TRACE_FILE, Packer, load_trace_file

WORKING = """
    from own_agent import converse

    def agent(prompt, ctx):
        print("starting")
        route = ctx.model("anthropic")
        messages = [{"role": "user", "content": prompt}]
        return converse(route.base_url, route.api_key, messages, lambda name, given: os.urandom(1000).hex())
"""


@pytest.fixture
def project(project):
    shutil.copy(needs.REPO / "tests/support/own_agent.py", project.root)
    return project


def kinds(document):
    return [event.get("phase") or event["type"] for event in document["events"]]


def test_an_attempt_is_a_timeline_with_every_model_call_whole_and_masked(boxed, model):
    model.faults = [Status(529)]
    model.script = [("lookup", {"order": 7}), "found \x1b[31mit"]
    boxed.evals(f"""{WORKING}
    @evaluate("works", agent=function(agent), judge=lambda request: (False, "too curt"), egress="deny-all")
    async def _(c):
        await c.send("My key is " + os.environ["ANTHROPIC_API_KEY"])
        await c.exec("python3 -c \\"import urllib.request as u; u.urlopen('http://a.test')\\"")
        expect(await c.judge("Is it kind?")).to_pass()
    """)
    shown = boxed.run("run", code=1).out
    assert f"fairtrial trace {boxed.runs[0].name}/1" in shown

    document = boxed.run("trace", "latest/1", "--json", code=0).json
    assert (document["schemaVersion"], document["attempt"]) == (1, f"{boxed.runs[0].name}/1")
    assert [kind for kind in kinds(document) if kind not in ("checking", "setup")] == [
        *["agent", "message", "log", "model", "log", "model", "tool", "model", "message"],
        *["exec", "egress", "judging", "judge", "assertion"],
    ]
    times = [event["at"] for event in document["events"]]
    assert times == sorted(times)
    assert 0 <= times[0] < times[-1] < 600
    calls = [event for event in document["events"] if event["type"] == "model"]
    sent = json.loads(json.dumps([request.body for request in model.requests]).replace(KEY, "[masked]"))
    assert [call["request"] for call in calls] == sent
    assert [call["status"] for call in calls] == [529, 200, 200]
    assert calls[2]["response"]["content"][0]["text"] == "found \x1b[31mit"
    assert calls[2]["usage"]["cacheReadTokens"] == 20
    stored = gzip.decompress((boxed.runs[0] / "attempts/1" / TRACE_FILE).read_bytes())
    assert KEY.encode() not in stored
    assert not boxed.files_holding(KEY)

    text = boxed.run("trace", "latest", "--requests", code=0).out
    for part in ("answered 529", "lookup", '{"order": 7}', "refused: egress is deny-all", "too curt", "Be brief."):
        assert part in text
    assert text.count("Be brief.") == 1
    assert "\x1b" not in text
    assert "Be brief." not in boxed.run("trace").out


def test_a_secret_in_json_within_json_is_masked(project, model):
    project.env["SHOP_PASSWORD"] = 'gleam "quoted" heron'
    project.evals(f"""{WORKING}
    @evaluate("nested", agent=function(agent))
    async def _(c):
        import json
        await c.send(json.dumps(json.dumps([os.environ["SHOP_PASSWORD"]])))
    """)
    project.run("run", code=0)
    shown = project.run("trace", "--json").out
    assert "[masked]" in shown
    assert "heron" not in shown


def test_repeated_content_is_stored_once_and_a_regrade_gets_the_calls_back(project, model):
    model.script = [*[("lookup", {})] * 60, "done"]
    project.evals(f"""{WORKING}
    @evaluate("long", agent=function(agent))
    async def _(c):
        turn = await c.send("go")
        calls = turn.model_calls
        c.observe("seen", [len(calls[-1].request["messages"]), len(calls), turn.seconds, turn.stop])
    """)
    [attempt] = project.run("run", "--json", code=0).attempts
    assert attempt["observations"]["seen"][:2] == [121, 61]
    stored = (project.root / attempt["artifacts"] / TRACE_FILE).read_bytes()
    assert len(gzip.decompress(stored)) < 2 * len(model.requests[-1].text)
    assert project.run("regrade", "--json", code=0).attempts[0]["observations"] == attempt["observations"]
    assert attempt["id"] in project.run("trace").out
    assert "tokens 6,710 → 6,710" in project.run("compare", "-v", code=0).out

    (project.root / attempt["artifacts"] / TRACE_FILE).write_bytes(stored[:100])
    assert project.run("regrade", "--json", code=3).attempts[0]["error"]["cause"] == "replay"


def test_a_short_attempt_needs_no_file_and_keeps_its_trace_when_adopted(project):
    project.evals("""
        @evaluate("short", agent=function(echo), runs=20)
        async def _(c):
            for prompt in "ab":
                expect(await c.send(prompt)).to_equal(prompt)
    """)
    project.source("experiments/e.py", "experiment = Experiment()")
    for _ in range(2):
        project.run("exp", "e", code=0)
        assert not (project.runs[-1] / "attempts").exists()
        for number in (2, 20):
            turn = ["agent", "message", "message", "checking", "assertion"]
            assert kinds(project.run("trace", f"latest/{number}", "--json").json) == [*turn, *turn]


def test_a_flood_of_events_is_cut_with_a_mark(project):
    project.evals("""
        @evaluate("floods", agent=noop())
        async def _(c):
            for n in range(20_000):
                print(n)
                assert n >= 0
    """)
    project.run("run", "--output-logs", "none", code=0)
    document = project.run("trace", "--json").json
    assert kinds(document).count("assertion") == 200
    assert kinds(document).count("log") == 2001
    assert document["events"][-1]["text"] == "[cut: log events past the first 2,000]"


def test_a_wrong_name_lists_the_attempts_and_lost_files_are_named(project):
    project.evals("""
        @evaluate("flips", agent=function(echo), cases=[{"key": "good"}, {"key": "bad"}])
        async def _(c, case):
            expect(await c.send(case["key"])).to_equal("good")
    """)
    assert "no runs" in project.run("trace", "latest/1", code=2).err
    project.run("run", code=1)
    assert "latest/1  pass  flips › good" in project.run("trace", code=0).out
    for name in ("latest/3", "latest/x", "latest/²"):
        assert "first:\n  latest/2  fail  flips › bad" in project.run("trace", name, code=2).err
    shutil.rmtree(project.runs[0] / "attempts")
    shown = project.run("trace", "latest/2", code=0).out
    assert "gone or damaged" in shown
    assert "expected: 'good'" in shown


texts = st.text(max_size=5) | st.text(min_size=201, max_size=210)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(values, max_size=3))
def test_any_request_comes_back_as_it_was(tmp_path_factory, requests):
    folder = tmp_path_factory.mktemp("trace")
    calls = [ModelCall("m", each, requests, Usage(), 1, "main") for each in requests]
    packer = Packer()
    for call in calls[:2]:
        packer.add_ahead(call)
    (folder / TRACE_FILE).write_bytes(packer.finish(calls))
    attempt = Attempt.empty("run/1", None, 1, "pass")
    attempt.artifacts = folder.name
    assert load_trace_file(folder.parent, attempt) == calls


def test_a_secret_that_comes_to_be_known_later_is_masked(monkeypatch):
    monkeypatch.setattr(secrets, "_spellings", [])
    call, packer = ModelCall("m", {"messages": [f"use {KEY}"]}, None, Usage(), 1, "main"), Packer()
    packer.add_ahead(call)
    secrets.remember(KEY)
    stored = gzip.decompress(packer.finish([call])).decode()
    assert KEY not in stored
    assert f"use {secrets.MASK}" in stored


def test_a_prompt_follows_its_phase_within_one_microsecond(project):
    project.evals("""
        @evaluate("short", agent=function(echo))
        async def _(c):
            expect(await c.send("a")).to_equal("a")
    """)
    project.run("run", code=0)
    phase, prompt, *_ = project.run("trace", "latest/1", "--json").json["events"]
    journal = project.runs[-1] / "journal.jsonl"
    project.edit(journal, *(f'"at":{msgspec.json.encode(each["at"]).decode()}' for each in (prompt, phase)))
    tied = project.run("trace", "latest/1", "--json").json
    assert tied["events"][0]["at"] == tied["events"][1]["at"]
    assert kinds(tied) == ["agent", "message", "message", "checking", "assertion"]
