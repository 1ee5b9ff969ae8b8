"""A `min_lift` whose comparison the run could not make."""

from xml.etree import ElementTree

import pytest

ARMS = {
    "agents": "compare=Compare(control=function(lambda p: 'no', id='old'), variants=[new], min_lift=0.5)",
    "environments": "agent=new, compare=Compare(control=Environment('old'), variants=[Environment('b')], min_lift=0.5)",
    "overlays": "agent=new, compare=Compare(variants=[Overlay('skill', rules='x')], min_lift=0.5)",
}


def declare(project, arms, check="expect(await c.send('?')).to_be_truthy()"):
    project.evals(f"""
        new = function(lambda prompt: "yes", id="new")
        with group("tasks", gate=False, {ARMS[arms]}):
            for name in "xy":
                @evaluate(name)
                async def _(c):
                    {check}
    """)


@pytest.mark.parametrize(
    ("arms", "command", "reason"),
    [
        ("agents", "run new/", "a filter left out the control"),
        ("agents", "run old/", "a filter left out every variant"),
        ("agents", "run --agent noop", "--agent replaced the arms"),
        ("agents", "exp other", "the experiment other replaced the arms"),
        ("environments", "run /b/", "a filter left out the control"),
        ("overlays", "run +skill", "a filter left out the control"),
    ],
)
def test_every_output_says_that_the_gate_was_not_checked(project, arms, command, reason):
    declare(project, arms)
    project.source("experiments/other.py", "experiment = Experiment(agent=noop())")
    out = project.run(*command.split(), "--junit", "j.xml", code=0).out
    assert f"was not checked, since {reason}" in out
    for text in (out, project.run(*command.split(), "--dry-run", code=0).out):
        assert f"will not be checked, since {reason}" in text
    assert f"was not checked, since {reason}" in project.run("show", "--md").out
    [skipped] = ElementTree.parse(project.root / "j.xml").iter("skipped")
    assert reason in skipped.get("message")
    [run] = project.run("show", "--json").json["runs"]
    [gate] = run["uncheckedGates"]
    assert (run["status"], gate["minLift"], gate["evaluations"]) == ("passed", 0.5, ["a/tasks/x", "a/tasks/y"])
    assert project.run(*command.split(), "--dry-run", "--json", code=0).json["uncheckedGates"] == [gate]


def test_a_profile_replaces_the_arms_of_the_config(project):
    project.source(
        "fairtrial.config.py",
        """
        arms = Compare(control=noop(), variants=[function(echo)], min_lift=0.5)
        config = Config(compare=arms, profiles={"one": Profile(agent=noop())})
        """,
    )
    project.evals("""
        @evaluate("inherits")
        async def _(c):
            assert True

        @evaluate("opts out", agent=noop())
        async def _(c):
            assert True
    """)
    for flags, replacer in (([], "the profile"), (["--agent", "noop"], "--agent")):
        [gate] = project.run("run", "--profile", "one", *flags, "--json", code=0).json["runs"][0]["uncheckedGates"]
        assert (gate["evaluations"], gate["reason"]) == (["a/inherits"], f"{replacer} replaced the arms")


def test_it_stays_unchecked_in_a_resume_a_regrade_and_a_run_of_the_failures(project):
    declare(project, "agents", check="expect(await c.send('?')).to_equal('yes')")
    project.run("run", code=0)
    assert "--failed runs only what had failed" in project.run("run", "--failed", code=0).out
    project.run("run", "new/", "--max-attempts", 2, code=3)
    assert "was not checked" in project.run("run", "--resume", "--max-attempts", 20, code=0).out
    assert "was not checked" in project.run("regrade", code=0).out


def test_what_is_left_out_whole_or_on_purpose_is_no_unchecked_gate(project):
    declare(project, "agents", check="expect(await c.send('?')).to_equal('yes')")
    project.source("experiments/other.py", "experiment = Experiment(agent=noop(), compare=None)")
    for command in (["run", "tasks/x"], ["exp", "other"]):
        assert project.run(*command, "--json", code=0).json["runs"][0]["uncheckedGates"] == []
