"""The variables of the process and the state of the user's modules, to undo what an experiment leaves behind."""

import os
import sys
from collections import deque
from collections.abc import Iterable
from enum import Enum
from pathlib import PurePath
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from fairtrial.core.callers import is_users
from fairtrial.reuse.reach import belongs_to_user

MOST_OBJECTS = 300_000
_PLAIN = (str, int, float, PurePath, Enum)


class ProcessState:
    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._variables = os.environ.copy()
        self._loaded = set(sys.modules)
        self._copies: list[tuple[Any, Any]] = []
        self._classes: list[tuple[type, dict[str, Any]]] = []
        self._caches: list[Any] = []
        # Breadth first, so that a large table does not crowd out the settings.
        pending: deque[Any] = deque(map(vars, modules))
        seen: set[int] = set()
        while pending and len(seen) < MOST_OBJECTS:
            if id(item := pending.popleft()) not in seen:
                seen.add(id(item))
                pending.extend(self._keep(item))

    def _keep(self, item: Any) -> Iterable[Any]:
        """Returns what it leads to. A library's own objects are left alone."""
        kind = type(item)
        if kind in (dict, list, set):
            self._copies.append((item, item.copy()))
            return _members(item) if kind is dict else item
        if issubclass(kind, type) and belongs_to_user(item):
            self._classes.append((item, dict(vars(item))))
            return _members(vars(item))
        if hasattr(kind, "cache_clear"):
            self._caches.append(item)
        elif kind is SimpleNamespace or belongs_to_user(item if kind is FunctionType else kind):
            return [getattr(item, "__dict__", None)]
        return ()

    def changed_settings(self) -> list[str]:
        """The names whose plain value is now another. A handle, as of a server that was started, is none."""
        tables = [(item, copy) for item, copy in self._copies if isinstance(item, dict)]
        tables += [(dict(vars(kind)), members) for kind, members in self._classes]
        return [
            str(name)
            for now, before in tables
            for name, value in now.items()
            if isinstance(value, _PLAIN) and not _is_same(value, before.get(name))
        ]

    def restore(self) -> None:
        for name in os.environ.keys() - self._variables.keys():
            del os.environ[name]
        os.environ.update(self._variables)
        for item, copy in self._copies:
            _refill(item, copy)
        for kind, members in self._classes:
            _reset(kind, members)
        # These may hold what they read of the settings.
        for cache in self._caches:
            cache.cache_clear()
        for name in sys.modules.keys() - self._loaded:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.endswith(".py") and is_users(file):
                del sys.modules[name]


def _is_same(value: object, before: object) -> bool:
    return value is before or (type(value) is type(before) and value == before)


def _members(names: Any) -> list[Any]:
    return [value for name, value in names.items() if not (isinstance(name, str) and name.startswith("__"))]


def _refill(item: Any, copy: Any) -> None:
    if isinstance(item, list):
        item[:] = copy
    elif isinstance(item, set):
        item.intersection_update(copy)
        item.update(copy)
    else:
        for key in item.keys() - copy.keys():
            del item[key]
        item.update(copy)


def _reset(kind: type, members: dict[str, Any]) -> None:
    for name, value in list(vars(kind).items()):
        if name.startswith("__"):
            continue
        if name not in members:
            delattr(kind, name)
        elif value is not members[name]:
            setattr(kind, name, members[name])
