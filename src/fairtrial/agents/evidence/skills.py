"""Which skills a model was told of, and whose body it was given."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fairtrial.core.turns import ToolCall

MOST_SIGNS = 3
SURE_LENGTH = 24
"""A shorter line could be part of any text, so it counts only as a whole line."""
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
# An agent fills these in, or leaves them out, before the model sees them.
_REWRITTEN = re.compile(r"\$|!`|<!--|-->")
_HIDDEN = re.compile(r"(?m)^(disable-model-invocation:\s*[\"']?true|paths:)")
# How each agent heads a skill that it has loaded.
_LOADED = re.compile(
    r'(?m)^Base directory for this skill: /\S*/([^/\s]+)$|^<(?:skill|skill_content|activated_skill) name="([^"]+)"'
    r"|^<skill>\s*<name>([^<]+)</name>\s*<path>"
)
_SKILL_FILE = re.compile(r"([\w.-]+)/SKILL\.md")


@dataclass(frozen=True)
class Skill:
    names: tuple[str, ...]
    """Its folder's, and the one in its front matter if that is another."""
    description: str | None
    """The start of it. None when there is none."""
    lines: tuple[str, ...]
    is_hidden: bool
    """It asks not to be listed to the model."""

    def is_listed_in(self, text: str) -> bool:
        names = "|".join(map(re.escape, self.names))
        listing = rf"(?m)^- ({names})(:|$)|<name>({names})</name>|/({names})/SKILL\.md"
        return re.search(listing, text) is not None

    def is_mentioned_in(self, text: str) -> bool:
        return any(sign and sign in text for sign in (*self.names, self.description))


@cache
def read_skill(folder: Path) -> Skill:
    text = (folder / "SKILL.md").read_text(encoding="utf-8-sig", errors="replace")
    found = _FRONT_MATTER.match(text)
    front, body = (found[1], text[found.end() :]) if found else ("", text)

    def field(name: str) -> str | None:
        value = re.search(rf"(?m)^[\"']?{name}[\"']?\s*:[\s>|+-]*(.+)", front)
        return value[1].strip("\"' ") if value else None

    policy = folder / "agents" / "openai.yaml"
    is_explicit = policy.is_file() and re.search(rb"allow_implicit_invocation:\s*false", policy.read_bytes())
    return Skill(
        names=tuple(dict.fromkeys([folder.name, field("name") or folder.name])),
        description=field("description"),
        lines=tuple(
            line.strip() for line in body.splitlines() if re.search(r"\w", line) and not _REWRITTEN.search(line)
        ),
        is_hidden=bool(is_explicit or _HIDDEN.search(front)),
    )


class SkillUse:
    """A body has reached the model when its first lines have, since an agent often reads only the top of a file."""

    def __init__(self, folders: Mapping[str, Path], rules: str) -> None:
        self._skills = [read_skill(folder) for folder in folders.values()]
        self._rules = rules

    def used(self, prompt: str, told: Sequence[str], calls: Iterable[ToolCall]) -> list[str]:
        loaded = list(dict.fromkeys([*_loaded_in(told), *loaded_by(calls)]))
        used: list[str] = []
        for skill in self._skills:
            was_loaded = any(name in loaded for name in skill.names)
            signs = self._signs(skill, prompt)
            if signs:
                is_used = any(_has_lines(text, signs) for text in told)
            else:
                is_used = was_loaded
            if is_used:
                used += skill.names
        ours = [name for skill in self._skills for name in skill.names]
        # The workspace and the agent may have skills of their own, whose text we do not know.
        return used + [name for name in loaded if name not in ours]

    def _signs(self, skill: Skill, prompt: str) -> list[str]:
        """Its first lines that could come from nowhere else."""
        elsewhere = [prompt, self._rules, *(other.description or "" for other in self._skills)]
        elsewhere += ["\n".join(other.lines) for other in self._skills if other is not skill]
        signs = []
        for line in skill.lines:
            if not any(line in text for text in elsewhere):
                signs.append(line)
            if len(signs) == MOST_SIGNS:
                break
        return signs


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
    return ["".join(found) for text in told if "skill" in text for found in _LOADED.findall(text)]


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
