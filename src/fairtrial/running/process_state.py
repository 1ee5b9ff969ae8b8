"""The variables of the process and the state of the user's modules, to undo what an experiment leaves behind."""

import os
import sys
from argparse import Namespace
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from configparser import ConfigParser
from enum import Enum
from pathlib import PurePath
from types import CellType, FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, cast

from fairtrial.core.callers import is_users
from fairtrial.frontends.python.reach import belongs_to_user

MOST_OBJECTS = 300_000
_CONTAINERS = (dict, defaultdict, OrderedDict, list, set)
_HOLDING_SETTINGS = (SimpleNamespace, Namespace, ConfigParser)
_UNSET = object()
_PLAIN = (str, int, float, PurePath, Enum)


class ProcessState:
    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._variables = os.environ.copy()
        self._loaded = set(sys.modules)
        self._copies: list[tuple[Any, Any]] = []
        self._classes: list[tuple[type, dict[str, Any]]] = []
        self._attributes: list[tuple[Any, dict[str, Any]]] = []
        self._caches: list[Any] = []
        # Breadth first, so that a large table does not crowd out the settings.
        pending: deque[Any] = deque(map(vars, modules))
        # It holds them too, since the id of one that is freed may be given to another.
        seen: dict[int, Any] = {}
        while pending and len(seen) < MOST_OBJECTS:
            if id(item := pending.popleft()) not in seen:
                seen[id(item)] = item
                pending.extend(self._keep(item))

    def _keep(self, item: Any) -> Iterable[Any]:
        """Returns what it leads to. A library's own objects are left alone."""
        kind = type(item)
        if kind in _CONTAINERS:
            self._copies.append((item, item.copy()))
            return _members(item) if isinstance(item, dict) else item
        if issubclass(kind, type):
            if not belongs_to_user(item):
                return ()
            self._classes.append((item, dict(vars(item))))
            return _members(vars(item))
        if kind is tuple:
            return cast(tuple[Any, ...], item)
        if kind in (classmethod, staticmethod, property):
            return [item.fget if kind is property else item.__func__]
        if hasattr(kind, "cache_clear"):
            self._caches.append(item)
        elif kind is CellType:
            return self._keep_attributes(item, ["cell_contents"])
        elif kind is FunctionType:
            return [vars(item), item.__closure__, item.__defaults__] if belongs_to_user(item) else ()
        elif kind in _HOLDING_SETTINGS or belongs_to_user(kind):
            return [getattr(item, "__dict__", None), *self._keep_attributes(item, _slots_of(kind))]
        return ()

    def _keep_attributes(self, item: Any, names: Iterable[str]) -> list[Any]:
        """Those that no `__dict__` holds."""
        values = {name: _attribute(item, name) for name in names}
        if values:
            self._attributes.append((item, values))
        return list(values.values())

    def changed_settings(self) -> list[str]:
        """The names whose plain value is now another. A handle, as of a server that was started, is none."""
        tables = [(item, copy) for item, copy in self._copies if isinstance(item, dict)]
        tables += [(dict(vars(kind)), members) for kind, members in self._classes]
        tables += [({name: _attribute(item, name) for name in old}, old) for item, old in self._attributes]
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
        for item, values in self._attributes:
            for name, value in values.items():
                if _attribute(item, name) is value:
                    continue
                if value is _UNSET:
                    object.__delattr__(item, name)
                else:
                    object.__setattr__(item, name, value)
        # These may hold what they read of the settings.
        for cache in self._caches:
            cache.cache_clear()
        for name in sys.modules.keys() - self._loaded:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if isinstance(file, str) and file.endswith(".py") and is_users(file):
                del sys.modules[name]


def _attribute(item: Any, name: str) -> Any:
    try:
        return object.__getattribute__(item, name)
    except (AttributeError, ValueError):
        return _UNSET


def _slots_of(kind: type) -> list[str]:
    own = (base for base in kind.__mro__ if belongs_to_user(base))
    return [name for base in own for name, member in vars(base).items() if type(member) is MemberDescriptorType]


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
