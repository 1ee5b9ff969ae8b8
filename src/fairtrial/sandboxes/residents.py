"""The processes of an agent that stays in the sandbox between its turns: itself, its shells and its MCP servers."""

from fairtrial.sandboxes.box import Box


class Residents:
    def __init__(self, box: Box) -> None:
        self._channel, self._own_commands = box.files.channel, box.guard.own_commands

    async def note(self) -> None:
        """Before its first prompt, so that nothing which its model starts is among them."""
        await self._channel.ask(b"note_residents")

    async def rest(self) -> None:
        """Stop them, so that they can do nothing while the body checks. If they go on, they are guarded against."""
        await self._channel.ask(b"rest", *self._own_commands)

    async def wake(self) -> None:
        await self._channel.ask(b"wake")

    async def end(self) -> None:
        """What they have started goes on."""
        await self._channel.ask(b"end_residents")
