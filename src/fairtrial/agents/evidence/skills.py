"""Which skills' bodies a model was given."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from fairtrial.agents.evidence.skill_files import Skill, read_skill
from fairtrial.core.turns import ToolCall

MOST_SIGNS = 3
SIGN_LENGTH = 200
"""Tools cut long lines."""
SURE_LENGTH = 24
"""A shorter line could be part of any text, so it counts only as a whole line."""
# How each agent heads a skill that it has loaded.
_LOADED_BY_CLAUDE = re.compile(r"(?m)^Base directory for this skill: /\S*/([^/\s]+)$")
_LOADED = re.compile(
    _LOADED_BY_CLAUDE.pattern + r'|^<(?:skill|skill_content|activated_skill) name="([^"]+)"'
    r"|^<skill>\s*<name>([^<]+)</name>\s*<path>"
)
_SKILL_FILE = re.compile(r"([\w.-]+)/SKILL\.md")


class SkillUse:
    """A body has reached the model when its first lines have, since an agent often reads only the top of a file."""

    def __init__(self, folders: Mapping[str, Path], rules: str) -> None:
        self._skills = [read_skill(folder) for folder in folders.values()]
        self._rules = rules

    def used(self, prompt: str, told: Sequence[str], calls: Sequence[ToolCall]) -> list[str]:
        loaded = list(dict.fromkeys([*_loaded_in(told), *loaded_by(calls)]))
        # An agent does not send a body again that its model already has.
        invoked = loaded_by(call for call in calls if call.kind == "skill")
        used: list[str] = []
        for skill in self._skills:
            signs = self._signs(skill, prompt)
            is_named = any(name in (invoked if signs else loaded) for name in skill.names)
            if is_named or (signs and any(_gives_body(text, skill, signs, calls) for text in told)):
                used += skill.names
        ours = [name for skill in self._skills for name in skill.names]
        # The workspace and the agent may have skills of their own, whose text we do not know.
        return used + [name for name in loaded if name not in ours]

    def commands_run(self, told: Sequence[str]) -> list[ToolCall]:
        """By the skills that Claude Code has loaded. No model asked for them, and it does not say how they ended."""
        if not any(skill.commands for skill in self._skills):
            return []
        loaded = [found for text in told for found in _LOADED_BY_CLAUDE.findall(text)]
        calls = []
        for skill in self._skills:
            for command in skill.commands * loaded.count(skill.names[0]):
                calls.append(ToolCall("skill command", {"command": command}, kind="shell", command=command))
        return calls

    def _signs(self, skill: Skill, prompt: str) -> list[str]:
        """Its first lines that could come from nowhere else."""
        elsewhere = [prompt, self._rules]
        for other in self._skills:
            elsewhere += [other.front_matter, other.description or ""]
            if other is not skill:
                elsewhere.append("\n".join(other.lines))
        signs = []
        for line in skill.lines:
            if not any(line[:SIGN_LENGTH] in text for text in elsewhere):
                signs.append(line[:SIGN_LENGTH])
            if len(signs) == MOST_SIGNS:
                break
        return signs


def _gives_body(text: str, skill: Skill, signs: Sequence[str], calls: Sequence[ToolCall]) -> bool:
    if skill.description is None:
        # Claude Code lists such a skill with its first line.
        text = re.sub(rf"(?m)^- {re.escape(skill.names[0])}: .*$", "", text)
    if not _has_lines(text, signs):
        return False
    # A skill may begin as some file of the workspace does, such as the guide that it was made from.
    sources = [call for call in calls if _has_lines(call.output, signs)]
    if sources and not any("skill" in f"{call.name} {call.input}".lower() for call in sources):
        return _has_lines(text, [line[:SIGN_LENGTH] for line in skill.lines])
    return True


def loaded_by(calls: Iterable[ToolCall]) -> list[str]:
    """The skills that these calls loaded or read."""
    names = []
    for call in calls:
        if call.status != "done":
            continue
        given = call.input if isinstance(call.input, Mapping) else {}
        if call.kind == "skill" or call.name == "skill":
            names.append(str(given.get("skill") or given.get("name") or call.input or call.name).lstrip("/"))
        elif call.kind in ("read", "shell") and "description:" in call.output and call.output.count("---") > 1:
            names += _SKILL_FILE.findall(str(call.input))
    return names


def _loaded_in(told: Sequence[str]) -> list[str]:
    loading = [text for text in told if "this skill: " in text or "<skill" in text or "_skill name" in text]
    return ["".join(found) for text in loading for found in _LOADED.findall(text)]


def _has_lines(text: str, lines: Sequence[str]) -> bool:
    # A script that prints a command's whole result gives the model its output as a JSON string.
    if "\\n" in text:
        text += "\n" + text.replace("\\n", "\n").replace('\\"', '"').replace("\\t", "\t").replace("\\\\", "\\")
    if not all(line in text for line in lines):
        return False
    if sum(map(len, lines)) >= SURE_LENGTH:
        return True
    # Tools put a number before each line that they read.
    return all(re.search(rf"(?m)^[\s\d:|→]*{re.escape(line)}\s*$", text) for line in lines)
