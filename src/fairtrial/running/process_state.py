"""The variables of the process and the settings in the user's modules, so that a setup's changes can be undone."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from fairtrial.reuse.reach import belongs_to_user


class ProcessState:
    def __init__(self, modules: Iterable[object]) -> None:
        self._variables = os.environ.copy()
        self._copies = [(each, each.copy()) for module in modules for each in _containers_of(module)]

    def has_changed(self) -> bool:
        return self._variables != dict(os.environ) or any(_differs(now, then) for now, then in self._copies)

    def restore(self) -> None:
        for name in os.environ.keys() - self._variables.keys():
            del os.environ[name]
        os.environ.update(self._variables)
        for now, then in self._copies:
            if isinstance(now, list):
                now[:] = then
            else:
                for key in now.keys() - then.keys():
                    del now[key]
                now.update(then)


def _containers_of(module: object) -> Iterator[Any]:
    """Its globals, the dicts and lists among them, and the attributes of its objects of the user's own classes."""
    yield vars(module)
    for name, value in list(vars(module).items()):
        if type(value) in (dict, list) and not name.startswith("__"):
            yield value
        elif belongs_to_user(type(value)) and type(attributes := getattr(value, "__dict__", None)) is dict:
            yield attributes


def _differs(now: Any, then: Any) -> bool:
    """By identity, since the user's objects may compare in any way."""
    if len(now) != len(then):
        return True
    pairs = zip(now, then, strict=True) if isinstance(now, list) else zip(now.values(), then.values(), strict=True)
    return any(one is not other for one, other in pairs)
