"""Lets any thread use a SQLite connection that an adapter's option opens.

We choose the thread of that function, and the framework those of its tools, so the user cannot make them the same.
"""

import functools
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_SERIALIZED = 3
_PLACE_OF_THE_CHECK = 4
"""Among the positional arguments of `connect`."""
_is_sharing: ContextVar[bool] = ContextVar("shares connections", default=False)


@contextmanager
def sharing_connections() -> Iterator[None]:
    _wrap_connect()
    token = _is_sharing.set(sqlite3.threadsafety == _SERIALIZED)
    try:
        yield
    finally:
        _is_sharing.reset(token)


@functools.cache
def _wrap_connect() -> None:
    usual: Any = sqlite3.connect

    @functools.wraps(usual)
    def connect(*arguments: Any, **options: Any) -> Any:
        if _is_sharing.get() and len(arguments) <= _PLACE_OF_THE_CHECK:
            options.setdefault("check_same_thread", False)
        return usual(*arguments, **options)

    sqlite3.connect = sqlite3.dbapi2.connect = connect
