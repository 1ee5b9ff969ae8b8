"""A coroutine is true, so `assert fairtrial.run()` would pass with nothing run. This one refuses to be asked."""

from collections.abc import Coroutine, Generator
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


class MustBeAwaited(Coroutine[Any, Any, T]):
    def __init__(self, work: Coroutine[Any, Any, T], call: str) -> None:
        self._work = work
        self._advice = f"{call} has not run yet. Write `await {call}`, or `asyncio.run({call})`."

    def __await__(self) -> Generator[Any, Any, T]:
        return self._work.__await__()

    def send(self, value: Any) -> Any:
        return self._work.send(value)

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    def close(self) -> None:
        self._work.close()

    def __bool__(self) -> NoReturn:
        raise TypeError(self._advice)

    def __getattr__(self, name: str) -> Any:
        """asyncio and debuggers look at a coroutine's own attributes."""
        if name.startswith(("cr_", "__")) and hasattr(self._work, name):
            return getattr(self._work, name)
        raise AttributeError(self._advice)

    def __repr__(self) -> str:
        return f"<{self._advice}>"
