"""A model call's request, laid out for reading."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple


class RequestPart(NamedTuple):
    field: str
    position: int | None
    """In the field, when that is a list."""
    value: Any
    is_new: bool

    @property
    def name(self) -> str:
        return self.field if self.position is None else f"{self.field}[{self.position}]"


class SeenRequests:
    """Each request of an attempt repeats the one before it, so a reader wants what no earlier one had."""

    def __init__(self) -> None:
        self._seen: set[object] = set()

    def parts_of(self, request: dict[str, Any]) -> Iterator[RequestPart]:
        for field, value in request.items():
            items = enumerate(value) if isinstance(value, list) else [(None, value)]
            for position, item in items:
                # In a stored trace, equal lists and objects are one object.
                key = (field, position, id(item) if isinstance(item, dict | list) else item)
                yield RequestPart(field, position, item, key not in self._seen)
                self._seen.add(key)


def outline(name: str, value: Any) -> list[str]:
    """JSON with its text laid out as text, which is how a prompt is best read."""
    if isinstance(value, str) and "\n" in value:
        return [f"{name}:", *(f"  | {line}" for line in value.splitlines())]
    written = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, dict | list) or (len(written) <= 100 and "\\n" not in written):
        return [f"{name}: {written}"]
    return [f"{name}:", *(f"  {line}" for line in outline_of_items(value))]


def outline_of_items(value: dict[str, Any] | list[Any]) -> list[str]:
    if isinstance(value, list):
        value = {f"[{position}]": item for position, item in enumerate(value)}
    return [line for name, item in value.items() for line in outline(name, item)]
