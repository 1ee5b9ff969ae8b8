"""Reads a SKILL.md, and says why an agent would pass it over."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fairtrial.agents.evidence.dialect import SkillDemands

_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"(?m)^[\"']?([\w-]+)[\"']?[ \t]*:[ \t>|+-]*(.*(?:\n[ \t]+.*)*)")
_VALUE_WITH_A_COLON = re.compile(r"(?m)^(\w[\w-]*:) *[^\s\"'>|].*:.*$")
# An agent fills these in, or leaves them out, before the model sees them.
_REWRITTEN = re.compile(r"\$|!`|<!--|-->")

_COMMAND = re.compile(r"(?s)(?<!\S)!`([^`]+)`|```!\s*\n(.*?)```")


@dataclass(frozen=True)
class Skill:
    names: tuple[str, ...]
    """Its folder's, and the one in its front matter if that is another."""
    description: str | None
    front_matter: str
    lines: tuple[str, ...]
    """Those of its body that every agent passes on as they are."""
    is_hidden: bool
    """It asks not to be listed to the model."""
    commands: tuple[str, ...]
    """Those that Claude Code runs when it loads the skill, to put their output into the body."""

    def is_listed_in(self, text: str) -> bool:
        # Copilot CLI writes a space as a hyphen, and past a budget ends its list with the bare names.
        names = "|".join(re.escape(name).replace("\\ ", "[ -]") for name in self.names)
        listing = rf"(?m)^- ({names})( \(.*\))?(:|$)|<name>\s*({names})\s*</name>|/({names})/SKILL\.md"
        listing += rf"|[:,] ({names})(, .*)?\n</available_skills>"
        return re.search(listing, text) is not None

    def files_listed_in(self, text: str) -> list[str]:
        """Where the skills of this name are, for an agent that says."""
        names = "|".join(map(re.escape, self.names))
        return re.findall(rf"<name>(?:{names})</name>\s*<description>[^<]*</description>\s*<location>([^<]+)", text)

    def is_mentioned_in(self, text: str) -> bool:
        return any(sign and sign[:60] in text for sign in (*self.names, self.description))


def read_skill(folder: Path) -> Skill:
    """An experiment's setup may rewrite it in the middle of a run."""
    return _read_skill(folder, (folder / "SKILL.md").stat().st_ctime_ns)


@cache
def _read_skill(folder: Path, changed_at: int) -> Skill:
    text = (folder / "SKILL.md").read_text(encoding="utf-8-sig", errors="replace")
    found = _FRONT_MATTER.match(text)
    front, body = (found[1], text[found.end() :]) if found else ("", text)
    fields = _fields(front)
    lines = [line.strip() for line in body.splitlines() if re.search(r"\w", line) and not _REWRITTEN.search(line)]

    is_hidden = "paths" in fields or fields.get("disable-model-invocation", "false").lower() != "false"
    policy = folder / "agents" / "openai.yaml"
    if policy.is_file() and re.search(rb"(?i)allow_implicit_invocation:\s*false", policy.read_bytes()):
        is_hidden = True
    return Skill(
        names=tuple(dict.fromkeys([folder.name, fields.get("name") or folder.name])),
        description=fields.get("description") or None,
        front_matter=front,
        lines=tuple(lines),
        is_hidden=is_hidden,
        commands=tuple((inline or block).strip() for inline, block in _COMMAND.findall(body)),
    )


@cache
def why_passed_over(folder: Path, demands: SkillDemands) -> tuple[str, str] | None:
    """What is wrong with its SKILL.md for an agent with these demands, and the cure."""
    import yaml

    content = (folder / "SKILL.md").read_bytes()
    is_utf8 = content.decode(errors="replace").encode() == content
    if not is_utf8 and (demands.utf8 or content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))):
        return "is not UTF-8", "Save it as UTF-8."
    front = read_skill(folder).front_matter
    if demands.bare_dashes and re.match(rb"(\xef\xbb\xbf)?---[ \t]", content):
        return "has a space after its first ---", "Remove it."
    for name in ("description",) if demands.front_matter and not front else demands.fields:
        if not _fields(front).get(name):
            cure = f"Begin the file with these four lines: ---, name: {folder.name}, description: WHEN TO USE IT, ---"
            return f"has no {name} in its front matter", cure
    if not re.fullmatch(demands.name, name := _fields(front).get("name") or folder.name):
        return f"has the name {name!r}", "Write it in ASCII letters, digits and hyphens."
    if demands.longest_description and len(_fields(front).get("description", "")) > demands.longest_description:
        return f"has a description of more than {demands.longest_description} characters", "Shorten it."
    if demands.yaml == "but for colons":
        front = _VALUE_WITH_A_COLON.sub(r"\1 text", front)
    if demands.yaml != "any":
        try:
            _load(front)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 2 if error.problem_mark else 2
            return f"has front matter that is not valid YAML, at line {line}", "Put that value in quotes."
        except yaml.YAMLError:
            # A character that PyYAML refuses and other parsers take.
            return None
    return None


def _load(front: str) -> Any:
    import yaml

    # PyYAML alone refuses a tab between words.
    return yaml.load(front.replace("\t", " "), yaml.BaseLoader)


def _fields(front: str) -> dict[str, str]:
    import yaml

    try:
        fields = _load(front)
    except yaml.YAMLError:
        fields = None
    if not isinstance(fields, dict):
        # Several agents read what is not quite YAML, such as a description with a colon in it.
        fields = {name: value.strip().strip("\"'") for name, value in _FIELD.findall(front)}
    return {name: " ".join(str(value).split()) for name, value in fields.items()}
