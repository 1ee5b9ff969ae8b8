"""Finds each function of a project again when it has loaded anew, perhaps in another order.

A function is known by the way to it: the evaluation or other declaration, the option, and the case.
"""

from collections import Counter
from typing import Any

from fairtrial.frontends.typescript.values import Form

KEPT = ("function", "schema", "object")
Way = tuple[object, ...]


class Identities:
    def __init__(self) -> None:
        self._first: dict[int, Way] | None = None
        self._made: dict[int, tuple[str, list[Any]]] = {}
        self._ids: dict[Way, int] = {}
        self._times: Counter[Way] = Counter()

    def holds_any(self, made: int) -> bool:
        return made in self._made

    def note_made(self, made: int, maker: str, given: list[Any]) -> None:
        self._made[made] = maker, given

    def note_declared(self, way: Way, given: list[Any]) -> None:
        self._times[way] += 1
        self._visit((*way, self._times[way]), given)

    def start_again(self) -> None:
        if self._first is None:
            self._first = {id: way for way, id in reversed(self._ids.items())}
        self._made, self._ids, self._times = {}, {}, Counter()

    def new_numbers(self) -> list[tuple[int, int]]:
        """Each that the engine knows, with the one that it has now. One that is gone is left out."""
        return [(id, self._ids[way]) for id, way in (self._first or {}).items() if way in self._ids]

    def _visit(self, way: Way, data: Any) -> None:
        if type(data) is list:
            times: Counter[object] = Counter()
            for item in data:
                if type(item) in (list, dict):
                    label = self._label_of(item)
                    times[label] += 1
                    self._visit((*way, label, times[label]), item)
        elif type(data) is dict and data.get("$") in KEPT:
            self._ids[*way, data.get("name"), data.get("text")] = data["id"]
        elif type(data) is dict and data.get("$") == "made":
            self._visit(way, self._made.get(data["id"], ("", []))[1])
        elif type(data) is dict:
            for key, item in data.items():
                self._visit((*way, key), item)

    def _label_of(self, item: list[Any] | Form) -> str:
        """What names a member of a list, where anything does."""
        if isinstance(item, list):
            return repr(item[0]) if item and isinstance(item[0], str) else ""
        if item.get("$") == "made":
            maker, given = self._made.get(item["id"], ("", []))
            return " ".join([maker, *(self._label_of(each) if type(each) is dict else repr(each) for each in given)])
        return str(item.get("name") if "$" in item else item.get("key", item.get("id")))
