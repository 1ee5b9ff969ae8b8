"""Some CLIs rewrite a repository's own settings as they start. That is not the agent's work, so it is undone."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from fairtrial.agents.conversation import Conversation
from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.box import Box

Contents = dict[str, bytes]


@asynccontextmanager
async def undoing_rewrites(files: Sequence[str], conversation: Conversation) -> AsyncIterator[None]:
    """Around a turn. At its first model call the CLI has started and no tool has run, so any change is the CLI's."""
    box = await conversation.box()
    before = await _contents(box, [f"{box.workspace}/{file}" for file in files])
    rewritten: Contents = {}

    async def at_first_call() -> None:
        now = await _contents(box, list(before))
        rewritten.update({path: content for path, content in now.items() if content != before[path]})
        await _write(box, {path: before[path] for path in rewritten})

    if before:
        conversation.resources.route().before_next_call(at_first_call)
    yield
    # OpenCode does the same again as it exits.
    at_the_end = await _contents(box, list(rewritten))
    await _write(box, {path: before[path] for path, content in at_the_end.items() if content == rewritten[path]})


async def _contents(box: Box, paths: Sequence[str]) -> Contents:
    """Of those that can be read. The turn itself tells of a sandbox that has ended."""
    contents = {}
    for path in paths:
        with suppress(OSError, InfraError):
            if (content := await box.read_bytes(path)) is not None:
                contents[path] = content
    return contents


async def _write(box: Box, contents: Contents) -> None:
    for path, content in contents.items():
        with suppress(OSError, InfraError):
            await box.write_bytes(path, content)
