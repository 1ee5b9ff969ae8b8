"""Which forms of a SKILL.md each CLI passes over. Each row was tried on the pinned versions."""

import pytest
from support.clis import CLIS

from fairtrial.agents.evidence.skill_files import read_skill, why_passed_over
from fairtrial.agents.registry import named_agent

ALL_BUT_CLAUDE = "codex gemini-cli opencode pi"


def skill(front):
    return f"---\n{front}\n---\nThe body.\n".encode()


GOOD = skill("name: tidy\ndescription: Tidies a café.")


@pytest.mark.parametrize(
    ("content", "refusers", "said"),
    [
        (GOOD.replace(b"\n", b"\r\n"), "", ""),
        (b"\xef\xbb\xbf" + GOOD, "", ""),
        (GOOD.replace(b"---\n", b"--- \n").replace(b": ", b":\t"), "", ""),
        (skill("name: tidy\ndescription:\n  On the next line."), "", ""),
        (b"The body.", ALL_BUT_CLAUDE, "no description"),
        (b"\n" + GOOD, ALL_BUT_CLAUDE, "no description"),
        (b"<!-- licence -->\n" + GOOD, ALL_BUT_CLAUDE, "no description"),
        (skill("description: Tidies."), "gemini-cli opencode", "no name"),
        (skill("name: tidy\ndescription: Use when: asked."), "pi", "not valid YAML, at line 3"),
        (skill("name: tidy\ndescription: Tidies.\nargument-hint: [a] [b]"), "opencode pi", "at line 4"),
        (skill("name: tidy\ndescription: `tidy` tidies."), "opencode pi", "at line 3"),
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
