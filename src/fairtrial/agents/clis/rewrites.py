"""Some CLIs rewrite a repository's own settings as they start. That is not the agent's work, so it is undone."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from fairtrial.agents.conversation import Conversation
from fairtrial.core.diffs import FileChange
from fairtrial.route.route import Route
from fairtrial.sandboxes.box import Box

Contents = dict[str, bytes | None]


@asynccontextmanager
async def undoing_rewrites(files: Sequence[str], conversation: Conversation) -> AsyncIterator[None]:
    """Around a turn. A file that the agent has changed further stays as it is."""
    if not files:
        yield
        return
    box, route = await conversation.box(), conversation.resources.route()
    before = await _contents(box, files)
    route.is_shut, route.calls_shut_out = True, 0
    looking = asyncio.create_task(_contents_at_first_call(box, files, route))
    try:
        yield
    finally:
        looking.cancel()
        route.is_shut = False
    if not looking.done() or looking.cancelled():
        return
    rewritten = {file: content for file, content in looking.result().items() if content != before.get(file, content)}
    for file, content in (await _contents(box, list(rewritten))).items():
        if content == rewritten[file]:
            await _put_back(box, file, before[file])


async def _contents_at_first_call(box: Box, files: Sequence[str], route: Route) -> Contents:
    """The CLI has started by then, and no tool can have run."""
    try:
        while not route.calls_shut_out:
            await asyncio.sleep(0.005)
        return await _contents(box, files)
    finally:
        route.is_shut = False


async def _contents(box: Box, files: Sequence[str]) -> Contents:
    """Without those that cannot be read, such as a folder of that name."""
    contents = {}
    for file in files:
        with suppress(OSError):
            contents[file] = await box.read_bytes(f"{box.workspace}/{file}")
    return contents


async def _put_back(box: Box, file: str, content: bytes | None) -> None:
    if content is None:
        await box.apply([FileChange(f"{box.workspace}/{file}", "deleted")])
    else:
        await box.write_bytes(f"{box.workspace}/{file}", content)
