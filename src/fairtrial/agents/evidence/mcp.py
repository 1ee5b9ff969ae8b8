"""What passed between an agent and its MCP servers, from the notes that mcp_starter.py keeps in the sandbox."""

import asyncio
import json
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from fairtrial.agents.placement import mcp_command, mcp_settings_file
from fairtrial.core.text import clip
from fairtrial.core.turns import ToolCall
from fairtrial.sandboxes.box import Box

PROBE_SECONDS = 30
START_SECONDS = 120
AGENTS_MOVE_SECONDS = 2
LONG_WAIT_SECONDS = 3


@dataclass
class ServerNotes:
    """Of one server in one turn."""

    started: bool = False
    start_seconds: float | None = None
    has_tools: bool = True
    """As it says of itself."""
    offers_more: bool = False
    """It has resources or prompts."""
    asked_for_tools: bool = False
    tools: list[str] | None = None
    listing: str | None = None
    """A digest of its instructions and of its first page of tools."""
    calls: list[tuple[str, Any]] = field(default_factory=list)
    lost: str | None = None
    """Why a request to a remote server got no answer."""
    waiting: dict[str, float] = field(default_factory=dict)
    """By id, since when each call has had no reply."""
    was_called_earlier: bool = False
    has_refused: bool = False
    """It has answered a request with an error."""
    ended: bool = False
    stderr: str = ""

    @property
    def is_unfinished(self) -> bool:
        """The agent ended before it had this server's tools, and the server may only be slow."""
        return self.has_tools and self.tools is None and not self.ended

    @property
    def why_lost(self) -> str | None:
        if self.lost is None and any(time.time() - since > LONG_WAIT_SECONDS for since in self.waiting.values()):
            return "It had not answered a tool's call when the turn ended."
        return self.lost

    @property
    def problem(self) -> str | None:
        if not self.started or self.tools:
            return None
        if self.start_seconds is None:
            return "ended before it answered" if self.ended else "never answered"
        if self.tools is not None or not self.has_tools:
            # The usual SDKs say that they have tools even when there are none.
            return None if self.offers_more else "offers no tools"
        if self.asked_for_tools:
            return "ended before it listed its tools" if self.ended else "never listed its tools"
        return None


async def take_notes(box: Box, name: str) -> ServerNotes:
    """Those made since they were last taken."""
    file = mcp_settings_file(box, name)
    notes = await _notes_of(box, name)
    if notes != ServerNotes():
        await box.write_bytes(f"{file}.notes", b"")
    if notes.started and not notes.tools:
        notes.stderr = clip((await box.read_bytes(f"{file}.log") or b"").decode(errors="replace").strip(), 2000)
    return notes


async def wait_for_servers(box: Box, names: Iterable[str]) -> None:
    """Until those that an agent has started are up, since it may take a prompt before it has their tools."""
    began = time.monotonic()
    for name in names:
        notes, changed_at = ServerNotes(), began
        while notes.is_unfinished and not notes.has_refused and time.monotonic() < began + START_SECONDS:
            await asyncio.sleep(0.02)
            if (latest := await _notes_of(box, name)) != notes:
                notes, changed_at = latest, time.monotonic()
            # Some agents start a server, or ask for its tools, only when they get a prompt.
            is_agents_move = not notes.started or (notes.start_seconds is not None and not notes.asked_for_tools)
            if is_agents_move and time.monotonic() > changed_at + AGENTS_MOVE_SECONDS:
                break


async def _notes_of(box: Box, name: str) -> ServerNotes:
    return notes_in(await box.read_bytes(f"{mcp_settings_file(box, name)}.notes") or b"")


def notes_in(written: bytes) -> ServerNotes:
    notes = ServerNotes()
    for line in written.splitlines():
        with suppress(ValueError, LookupError, TypeError):
            _read_note(notes, json.loads(line))
    return notes


async def probe(box: Box, name: str) -> ServerNotes:
    """Start a server ourselves and ask for its tools, to tell a slow one from a broken one."""
    await box.exec([*mcp_command(box, name), "--probe"], timeout=PROBE_SECONDS)
    return await take_notes(box, name)


def _read_note(notes: ServerNotes, note: dict[str, Any]) -> None:
    kind = note["note"]
    if kind == "started":
        notes.started = True
    elif kind == "answered":
        notes.start_seconds = round(max(notes.start_seconds or 0, note["seconds"]), 3)
    elif kind == "capabilities":
        notes.has_tools = "tools" in note["names"]
        notes.offers_more = "resources" in note["names"] or "prompts" in note["names"]
    elif kind == "asked":
        notes.asked_for_tools = True
    elif kind == "tools":
        notes.tools = (notes.tools or []) + [str(name) for name in note["names"]]
        notes.listing = notes.listing or str(note["digest"])
    elif kind == "call":
        notes.calls.append((str(note["name"]), note["arguments"]))
    elif kind == "waiting":
        notes.waiting[str(note["id"])] = float(note["since"])
    elif kind == "replied":
        notes.waiting.pop(str(note["id"]), None)
    elif kind == "lost":
        notes.lost = clip(str(note["why"]), 1000)
    elif kind == "refused":
        notes.has_refused = True
    elif kind == "ended":
        notes.ended = True


def squashed(name: str) -> str:
    """Each agent bends a tool's name to its provider's rules in its own way. This is what they all keep."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def name_mcp_calls(calls: Iterable[ToolCall], servers: Mapping[str, ServerNotes], bare_names: bool) -> None:
    """Give each call of an MCP tool the server's own name for it. `bare_names` when an agent may add no prefix."""
    listed = [(server, tool) for server, notes in servers.items() for tool in dict.fromkeys(notes.tools or ())]
    received = [(server, tool, given) for server, notes in servers.items() for tool, given in notes.calls]
    for call in calls:
        if call.kind != "other":
            continue
        name = squashed(call.name)
        fitting = [pair for pair in listed if name in _spellings(*pair, bare_names)]
        # Two names may be bent into one, and a long one is cut. The server knows which tool got these arguments.
        arrived = [
            each
            for each in received
            if each[2] == (call.input or {})
            and (each[:2] in fitting if fitting else name.removeprefix("mcp").startswith(squashed(each[0])[:16]))
        ]
        if arrived:
            received.remove(arrived[0])
            fitting = [arrived[0][:2]]
        if fitting:
            call.name, call.kind = ".".join(fitting[0]), "mcp"


def _spellings(server: str, tool: str, bare_names: bool) -> list[str]:
    spellings = [squashed(f"mcp {server} {tool}"), squashed(f"{server} {tool}")]
    if bare_names:
        spellings.append(squashed(tool))
    return spellings
