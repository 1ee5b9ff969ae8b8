"""Whether each part of an environment reached the model. An arm that never got its skill measures nothing."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fairtrial.agents.evidence.mcp import ServerNotes, squashed
from fairtrial.agents.evidence.skill_files import read_skill
from fairtrial.agents.evidence.traffic import Traffic
from fairtrial.core.text import one_line
from fairtrial.core.turns import DeliveryState
from fairtrial.route.wires.base import Json
from fairtrial.sandboxes.environment import Environment

# Agents drop comments and front matter from a rules file, and put a file in the place of a line with an @.
_NOT_PASSED_ON = (r"(?sm)\A\s*---[ \t]*\n.*?^---[ \t]*$", r"(?s)<!--.*?-->", r"(?m)^.*@.*$")
_EFFORT_FIELDS = (
    "output_config.effort",
    "reasoning.effort",
    "reasoning_effort",
    "generationConfig.thinkingConfig.thinkingLevel",
)
_BUDGET_FIELDS = ("thinking.budget_tokens", "reasoning.max_tokens", "generationConfig.thinkingConfig.thinkingBudget")
_NO_EFFORT = ("off", "none")


class Delivery(NamedTuple):
    part: str
    state: DeliveryState
    problem: str = ""


class DeliveryCheck:
    def __init__(self, traffic: Traffic, prompts: Sequence[str], *, is_whole: bool, is_cli: bool) -> None:
        """`is_whole` when the model was called and every request could be read, so that absence is proof."""
        self._traffic, self._is_whole, self._is_cli = traffic, is_whole, is_cli
        self._told = "\n".join(traffic.told)
        self._prompts = prompts

    def parts(
        self,
        environment: Environment,
        effort: str | None,
        servers: Mapping[str, ServerNotes],
        rivals: Mapping[str, str],
    ) -> Iterator[Delivery]:
        if environment.rules.strip():
            yield self._rules(environment.rules)
        for name in environment.skills:
            if name in rivals:
                problem = f"The model was told of {rivals[name]} in place of the skill {name!r}. Remove one of them."
                yield Delivery(f"skill {name}", "missing", problem)
            else:
                yield self._skill(name, environment)
        for name in environment.mcp:
            yield self._server(name, servers.get(name, ServerNotes()))
        if effort:
            yield self._effort(effort)

    def _absent(self, part: str, problem: str) -> Delivery:
        if self._is_whole:
            return Delivery(part, "missing", problem)
        return Delivery(part, "unknown")

    def _rules(self, rules: str) -> Delivery:
        told = " ".join(self._told.split())
        rules = "\n".join(rules.removeprefix("\ufeff").splitlines())
        for pattern in _NOT_PASSED_ON:
            rules = re.sub(pattern, "\n", rules)
        lines = [" ".join(line.split()) for line in rules.splitlines() if re.search(r"\w", line)]
        absent = [line for line in lines if not any(form in told for form in _forms_of(line))]
        if not lines:
            return Delivery("rules", "unknown")
        if not absent:
            return Delivery("rules", "delivered")
        if len(absent) == len(lines) and (self._is_cli or not _is_reworked(lines, told)):
            return self._absent("rules", "The environment's rules did not reach the model.")
        if not self._is_cli:
            # A program may choose among its rules, or rework them.
            return Delivery("rules", "unknown")
        problem = f"Only part of the environment's rules reached the model. It lacks: {one_line(absent[0], 120)}"
        return self._absent("rules", problem)

    def _skill(self, name: str, environment: Environment) -> Delivery:
        part, skill = f"skill {name}", read_skill(environment.skills[name])
        told = "\n".join([self._told, *(str(tool.get("description")) for tool in self._traffic.offered.values())])
        # A prompt or a rule may name a skill that the agent does not have.
        for text in filter(None, map(str.strip, [*self._prompts, environment.rules])):
            if skill.is_mentioned_in(text) and len(text) > max(map(len, skill.names)):
                told = told.replace(text, "")
        if skill.is_listed_in(told) or (skill.lines and skill.lines[0] in told and len(skill.lines[0]) > 20):
            return Delivery(part, "delivered")
        if not self._is_cli and skill.is_mentioned_in(told + json.dumps(self._traffic.offered)):
            return Delivery(part, "delivered")
        if skill.is_hidden:
            return Delivery(part, "unknown")
        advice = "Check the name and the description in the front matter of its SKILL.md."
        return self._absent(part, f"The model was not told of the skill {name!r}. {advice}")

    def _server(self, name: str, notes: ServerNotes) -> Delivery:
        part = f"mcp {name}"
        if notes.problem:
            return Delivery(part, "missing", f"The MCP server {name!r} {notes.problem}. {notes.stderr}".strip())
        offered = [squashed(tool) for tool in self._traffic.offered]
        tools = [squashed(tool) for tool in notes.tools or ()]
        # Some agents give only the names, or only the server's, and let the model look the tools up.
        is_named = re.search(rf"mcp__{re.sub('[-_]', '[-_]', name)}(__|\b)", self._told + str(self._traffic.offered))
        is_offered = any(
            squashed(name)[:16] in each if self._is_cli else each.endswith(tuple(tools)) for each in offered
        )
        if notes.calls or notes.was_called_earlier or (tools and (is_named or is_offered)):
            return Delivery(part, "delivered")
        if not tools and (notes.offers_more or (notes.started and not self._is_cli)):
            return Delivery(part, "unknown")
        return self._absent(
            part, f"The tools of the MCP server {name!r} did not reach the model. {notes.stderr}".strip()
        )

    def _effort(self, effort: str) -> Delivery:
        if not self._traffic.main_requests:
            return Delivery("effort", "unknown")
        request = self._traffic.main_requests[0]
        levels = [str(level).lower() for level in _efforts_in(request)]
        has_budget = any(_values(request, _BUDGET_FIELDS))
        if effort.lower() in _NO_EFFORT:
            arrived = not has_budget and all(level in _NO_EFFORT for level in levels)
        else:
            # Older models take a number of tokens in place of a level.
            arrived = effort.lower() in levels or (has_budget and not levels)
        if arrived:
            return Delivery("effort", "delivered")
        sent = f"It was sent {levels[0]!r}." if levels else "It was sent none."
        return Delivery("effort", "missing", f"The effort {effort!r} did not reach the model. {sent}")


def _efforts_in(request: Json) -> list[Any]:
    """Newer models take an effort in a message, which outranks the request's own and keeps the cache valid."""
    messages = request.get("messages") or request.get("input")
    for message in reversed(messages if isinstance(messages, list) else []):
        if levels := _values(message, _EFFORT_FIELDS):
            return levels
    return _values(request, _EFFORT_FIELDS)


def _forms_of(line: str) -> list[str]:
    """A program may put the rules into JSON or XML."""
    in_json = [json.dumps(line, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)]
    return [line, *in_json, html.escape(line, quote=False), html.escape(line)]


def _is_reworked(lines: Sequence[str], told: str) -> bool:
    """Whether a run of plain words got through, as it does when a template is filled in or markup is added."""
    pieces = (piece.strip() for line in lines for piece in re.split(r"\{+[^{}]*\}+|\$\w+|[^\w ]", line))
    return any(" " in piece and piece in told for piece in pieces)


def _values(request: Json, paths: Sequence[str]) -> list[Any]:
    values = []
    for path in paths:
        value: Any = request
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            values.append(value)
    return values
