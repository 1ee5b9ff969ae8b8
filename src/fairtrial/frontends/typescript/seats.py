"""Who may be in the Node process. Attempts share it, but one that may have ended the last process runs alone."""

import asyncio
from collections import deque
from typing import Generic, TypeVar

T = TypeVar("T")


class Seats(Generic[T]):
    def __init__(self) -> None:
        self.taken: dict[T, bool] = {}
        """With whether each is alone."""
        self._waiting: deque[tuple[T, bool, asyncio.Future[None]]] = deque()

    def take_at_once(self, who: T, is_alone: bool) -> bool:
        if who not in self.taken and not self._waiting and self._has_room(is_alone):
            self.taken[who] = is_alone
        return who in self.taken

    async def take(self, who: T, is_alone: bool) -> None:
        while not self.take_at_once(who, is_alone):
            turn = asyncio.get_running_loop().create_future()
            self._waiting.append((who, is_alone, turn))
            try:
                await turn
            finally:
                self._admit()

    def leave(self, who: T) -> None:
        self.taken.pop(who, None)
        if self._waiting:
            self._admit()

    def _has_room(self, is_alone: bool) -> bool:
        return not self.taken or not (is_alone or next(iter(self.taken.values())))

    def _admit(self) -> None:
        while self._waiting:
            who, is_alone, turn = self._waiting[0]
            if not turn.done():
                if who not in self.taken and not self._has_room(is_alone):
                    return
                self.taken.setdefault(who, is_alone)
                turn.set_result(None)
            self._waiting.popleft()
