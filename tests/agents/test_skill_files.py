"""Which forms of a SKILL.md each CLI passes over. Each row was tried on the pinned versions."""

import pytest
from support.clis import CLIS, TIDY
from support.repository import commit

from fairtrial.agents.evidence.skill_files import read_skill, why_passed_over
from fairtrial.agents.registry import named_agent

ALL_BUT_CLAUDE = "codex gemini-cli opencode pi qwen-code copilot"


def skill(front):
    return f"---\n{front}\n---\nThe body.\n".encode()


GOOD = skill("name: tidy\ndescription: Tidies a café.")


@pytest.mark.parametrize(
    ("content", "refusers", "said"),
    [
        (GOOD.replace(b"\n", b"\r\n"), "", ""),
        (b"\xef\xbb\xbf" + GOOD, "", ""),
        (GOOD.replace(b": ", b":\t"), "", ""),
        (GOOD.replace(b"---\n", b"--- \n"), "qwen-code", "a space after"),
        (skill("name: My Title\ndescription: Tidies."), "qwen-code", "has the name"),
        (skill("name: 整理\ndescription: Tidies."), "copilot", "has the name"),
        (skill("name: tidy\ndescription: " + "x" * 1025), "copilot", "more than 1024"),
        (skill("name: tidy\ndescription:\n  On the next line."), "", ""),
        (b"The body.", ALL_BUT_CLAUDE, "no description"),
        (b"\n" + GOOD, ALL_BUT_CLAUDE, "no description"),
        (b"<!-- licence -->\n" + GOOD, ALL_BUT_CLAUDE, "no description"),
        (skill("description: Tidies."), "gemini-cli opencode qwen-code", "no name"),
        (skill("name: tidy\ndescription: Use when: asked."), "pi copilot", "not valid YAML, at line 3"),
        (skill("name: tidy\ndescription: Tidies.\nargument-hint: [a] [b]"), "opencode pi copilot", "at line 4"),
        (skill("name: tidy\ndescription: `tidy` tidies."), "opencode pi copilot", "at line 3"),
        (GOOD.decode().encode("latin-1"), "codex", "not UTF-8"),
    ],
)
def test_a_skill_is_refused_only_for_the_clis_that_pass_it_over(tmp_path, content, refusers, said):
    (tmp_path / "SKILL.md").write_bytes(content)
    found = set()
    for cli in CLIS.values():
        agent = named_agent(cli.agent)
        if why := why_passed_over(tmp_path, agent.dialect.skill_demands):
            assert said in why[0]
            found.add(agent.name)
    assert found == set(refusers.split())


def test_front_matter_that_is_not_quite_yaml_is_still_read(tmp_path):
    (tmp_path / "SKILL.md").write_bytes(skill("name: 'other'\ndescription: Use when: asked\n  to tidy."))
    read = read_skill(tmp_path)
    assert (read.names[1], read.description, read.lines) == ("other", "Use when: asked to tidy.", ("The body.",))


@pytest.mark.parametrize("source", ['git("..", "HEAD")', 'Path("..")'])
def test_a_control_whose_repository_has_the_very_skill_is_refused(project, source):
    project.write("skills/tidy/SKILL.md", TIDY)
    (project.root / ".claude").mkdir()
    (project.root / ".claude/skills").symlink_to("../skills")
    project.evals(f"""
        skill = Overlay("skill", skills=[Path("../skills/tidy")])

        @evaluate("a", environment=Environment("repo", files={{".": {source}}}), compare=Compare(variants=[skill]))
        async def _(c):
            await c.send("go")
    """)
    commit(project)

    def is_refused(cli):
        # With no key, it stops there either way.
        return "has .claude/skills/tidy, the very skill" in project.run("run", "--agent", CLIS[cli].agent, code=2).err

    assert is_refused("claude-code")
    assert not is_refused("codex-tools")
    project.edit("skills/tidy/SKILL.md", "Sort", "Order")
    assert is_refused("claude-code") == ("git" not in source)


def test_a_copy_in_the_home_is_refused_and_a_link_into_evals_is_not(project):
    project.write("evals/tidy/SKILL.md", TIDY)
    (project.root / ".claude/skills").mkdir(parents=True)
    (project.root / ".claude/skills/tidy").symlink_to("../../evals/tidy")
    project.evals("""
        base = Environment("base", files={".": Path("..")})

        @evaluate("a", environment=base, compare=Compare(variants=[Overlay("skill", skills=[Path("tidy")])]))
        async def _(c):
            await c.send("go")
    """)
    run = ["run", "--agent", CLIS["claude-code"].agent]
    assert "the very skill" not in project.run(*run, code=2).err
    project.edit("evals/a.eval.py", '".": Path("..")', '"~/.claude/skills/tidy": Path("tidy")')
    assert "has ~/.claude/skills/tidy, the very skill" in project.run(*run, code=2).err
    project.edit("evals/a.eval.py", "~/.claude", "~/.copilot")
    assert "has ~/.copilot/skills/tidy, the very skill" in project.run("run", "--agent", "copilot:gpt-5.5", code=2).err


def test_remarks_say_when_only_the_control_opens_the_skill(boxed, model):
    claude = CLIS["claude-code"]
    model.script = lambda request: (
        claude.skill("tidy") if "OLDER" in request.text and "Sort" not in request.text else "done"
    )
    boxed.write("evals/tidy/SKILL.md", TIDY)
    boxed.write("evals/older/SKILL.md", TIDY.replace("Tidies notes", "OLDER"))
    boxed.evals("""
        control = Environment("control", files={".claude/skills/tidy": Path("older")})

        @evaluate("a", compare=Compare(control=control, variants=[Environment("new", skills=[Path("tidy")])]), runs=1)
        async def _(c):
            expect(await c.send("go")).to_equal("done")
    """)
    said = boxed.run("run", "--agent", claude.agent, code=0).out
    assert "never opened it" in said
    assert "the control used a skill named 'tidy' too" in said
