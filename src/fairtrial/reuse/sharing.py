"""Whether a body and an agent in this process have anything in common that either could change."""

import gc
import re
from collections.abc import Iterable
from types import FunctionType, ModuleType

from fairtrial.core.callers import is_users
from fairtrial.frontends.inputs import Reach
from fairtrial.frontends.python.reach import belongs_to_user, is_scalar, uses_of

MOST_OBJECTS = 300_000
_DECLARED = re.compile(r"(?m)^\s*(?:global|nonlocal) ([\w, ]+)")
_ASSIGNED = re.compile(r"(?<!\bself)\.(\w+) *(?:[-+*|]|//?)?=(?!=)")


def rebound_names(code: str) -> set[str]:
    """Those that a function, or another module, gives a new value."""
    declared = {name.strip() for names in _DECLARED.findall(code) for name in names.split(",")}
    return declared | set(_ASSIGNED.findall(code))


def changeable_from(roots: Iterable[object], through_code: bool = True) -> set[int] | None:
    """The ids of the objects that these lead to. None when there are too many to tell."""
    found: set[int] = set()
    pending = list(roots)
    while pending:
        item = pending.pop()
        if is_scalar(item) or id(item) in found:
            continue
        if len(found) > MOST_OBJECTS:
            return None
        if not isinstance(item, FunctionType | ModuleType | type):
            pending += gc.get_referents(item)
            if isinstance(item, tuple | frozenset):
                continue
        elif through_code:
            pending += _named_by(item)
        else:
            continue
        found.add(id(item))
    return found


def _named_by(item: FunctionType | ModuleType | type) -> list[object]:
    if isinstance(item, FunctionType):
        named: list[object] = [item.__closure__, item.__defaults__, item.__kwdefaults__, item.__dict__]
        if is_users(item.__code__.co_filename):
            named += map(item.__globals__.get, uses_of(item.__code__).globals)
        return named
    if not belongs_to_user(item):
        return []
    members = [value for name, value in vars(item).items() if isinstance(item, type) or not name.startswith("__")]
    return [*members, *getattr(item, "__bases__", ())]


def shared(reach: Reach, rebound: set[str], agents: set[int] | None) -> str:
    """The name of the first such thing. `agents` is what the agent can reach."""
    for name in sorted(reach.variables & rebound):
        return name
    for name, container in reach.containers:
        within = changeable_from([container], through_code=False)
        if agents is None or within is None or not within.isdisjoint(agents):
            return name
    return ""
