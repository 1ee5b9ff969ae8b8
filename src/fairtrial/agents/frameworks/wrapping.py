"""Wraps a method in every class that implements it, for a framework that has no hook there."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

_MARK = "is_watched_by_fairtrial"


def wrap_in_subclasses(base: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    """Each method is wrapped once, however often this is called."""
    for kind in base.__subclasses__():
        usual = vars(kind).get(name)
        if inspect.isfunction(usual) and not hasattr(usual, _MARK):
            wrapper = functools.wraps(usual)(wrap(usual))
            setattr(wrapper, _MARK, True)
            setattr(kind, name, wrapper)
        wrap_in_subclasses(kind, name, wrap)
