"""One turn of a command-line agent."""

from fairtrial.agents.base import Conversation
from fairtrial.agents.clis.readers.base import EventReader
from fairtrial.agents.placement import note_mcp_starts
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip
from fairtrial.core.turns import Reply


async def run_turn(
    name: str, argv: list[str], prompt: str, reader_type: type[EventReader], conversation: Conversation
) -> Reply:
    box, memory = await conversation.box(), conversation.memory
    reader = reader_type(conversation.partial, conversation.log)
    reader.servers = list(conversation.ctx.environment.mcp)
    result = await box.exec(argv, env=memory["env"], stdin=prompt, on_stdout=reader.feed)
    reply = reader.reply()
    if result.exit_code or reader.error or not reader.finished:
        said = clip(reader.error or result.stderr.strip() or "It gave no result.", 2000)
        raise InfraError(f"{name} exited with {result.exit_code}: {said}", cause="agent")
    memory["session"] = reader.session
    await reader.complete(box)
    await note_mcp_starts(conversation)
    return reply
