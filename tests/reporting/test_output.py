"""Plain output, its flags, and text that must stay text."""

import re
from xml.etree import ElementTree

import pytest

TALKATIVE = """
    both = asyncio.Barrier(2)

    @evaluate("t", agent=noop(), runs=2)
    async def _(c):
        for part in "ab":
            print(f"said {part}{c.n}")
            await both.wait()
        assert c.n == 1
"""


def said(result):
    return re.findall(r"(?m)^(?:\[t #\d\] )?said (..)$", result.out)


@pytest.mark.parametrize("by", ["flag", "variable", "flag over variable"])
def test_the_log_flags(project, by):
    project.evals(TALKATIVE)

    def run(name, value, other):
        variable = {"flag": "", "variable": value}.get(by, other)
        flags = [f"--{name}", value] if "flag" in by else []
        return project.run("run", *flags, env={f"FAIRTRIAL_{name.upper().replace('-', '_')}": variable}, code=1)

    streamed = run("log-order", "stream", "grouped")
    assert said(streamed)[:2] == ["a1", "a2"]
    assert "[t #2] said a2" in streamed.out
    assert sorted("".join(said(run("log-order", "grouped", "stream")))[n : n + 4] for n in (0, 4)) == ["a1b1", "a2b2"]
    assert "\nsaid a1\n" in run("log-prefix", "none", "task").out
    assert said(run("output-logs", "errors-only", "full")) == ["a2", "b2"]
    assert said(run("output-logs", "none", "full")) == []
    assert (project.runs[-1] / "attempts/1/log.txt").read_text() == "said a1\nsaid b1\n"
    assert "] pass" in streamed.out
    assert "] pass" not in run("ui", "agent", "plain").out
    assert "\x1b[?25l" in run("ui", "live", "plain").out
    assert "\x1b" not in streamed.out


@pytest.mark.parametrize("name", ["FAIRTRIAL_UI", "FAIRTRIAL_HEARTBEAT", "FAIRTRIAL_CONCURRENCY"])
def test_a_bad_variable_is_named(project, name):
    project.evals(TALKATIVE)
    assert f"{name} must be" in project.run("run", env={name: "lots"}, code=2).err


def test_the_heartbeat_names_what_is_still_running(project):
    project.evals("""
        @evaluate("slow", agent=function(lambda prompt: time.sleep(1)))
        async def _(c):
            expect((await c.send("")).stop).to_equal("end")
    """)
    assert "still running  0/1 done · slow (agent," in project.run("run", env={"FAIRTRIAL_HEARTBEAT": "0.1"}).out


@pytest.mark.parametrize("dry", [[], ["--dry"]])
def test_json_has_stdout_to_itself(project, dry):
    project.evals("""
        import atexit
        print("at load")
        atexit.register(print, "at exit")
        os.system("echo from a child")

        @evaluate("a", agent=function(lambda prompt: print("from a thread")))
        async def _(c):
            sys.__stdout__.write("around the side\\n")
            sys.stdout.buffer.write(b"as bytes\\n")
            os.write(1, b"raw\\n")
            expect((await c.send("")).stop).to_equal("end")
    """)
    result = project.run("run", "--json", *dry, code=0)
    assert result.json["schemaVersion"] == 1
    in_attempt = [] if dry else ["from a thread", "around the side", "as bytes", "raw"]
    assert all(text in result.err for text in ["at load", "at exit", "from a child", *in_attempt])


def test_an_agents_control_codes_and_markup_damage_no_output(project):
    nasty = "\x1b[2J\x1b]0;title\x07\x00\x9b\ud800\rpass\n::error::forged\n```\n# heading <b>]]> [red]x"
    project.evals(f"""
        def agent(prompt):
            print({nasty!r})
            raise ValueError({nasty!r})

        @evaluate("<b>|x", agent=[function(echo), function(agent)], cases=[{{"key": "k\\x1b[31m"}}])
        async def _(c, case):
            turn = await c.send({nasty!r})
            assert turn.text == "", turn.text
    """)
    on_actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.write("job.md", "earlier\n"))}
    out = project.run("run", "-v", "--log-prefix", "none", "--junit", "junit.xml", env=on_actions, code=1).out
    job = (project.root / "job.md").read_text()
    assert job == "earlier\n" + (project.runs[0] / "summary.md").read_text()
    for text in (out, job, project.run("show", "--json").out, (project.root / "junit.xml").read_text()):
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)
    assert not re.search(r"(?m)^\s*::", out)
    assert "<b>" not in re.sub(r"(?s)````text.*?````", "", job)
    assert "# heading <b>]]>" in ElementTree.parse(project.root / "junit.xml").find(".//failure").text
    assert project.run("show", "--json").attempts[0]["turns"][0]["text"].startswith("\x1b[2J")
