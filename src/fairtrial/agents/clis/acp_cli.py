"""A command-line agent that fairtrial knows, and drives over the Agent Client Protocol."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from fairtrial.agents.acp_client.reader import AcpReader
from fairtrial.agents.acp_client.turn import START_SECONDS, Start, end_session, load_sdk, run_acp_turn
from fairtrial.agents.clis.base import CliAgent
from fairtrial.agents.conversation import Conversation
from fairtrial.core.turns import Reply
from fairtrial.sandboxes.base import Sandbox


class AcpCli(CliAgent):
    reader: ClassVar[type[AcpReader]]

    async def prepare(self, sandbox: Sandbox) -> Sequence[Path]:
        await load_sdk()
        return await super().prepare(sandbox)

    async def _take_turn(self, argv: list[str], prompt: str, conversation: Conversation) -> Reply:
        # It is known to start, so only a busy machine or a slow MCP server can keep it.
        start = Start(self.name, argv, conversation.memory["env"], self.reader, seconds=4 * START_SECONDS)
        return await run_acp_turn(start, prompt, conversation)

    async def end(self, conversation: Conversation) -> None:
        await end_session(conversation)
