"""Expands `$PATH` and the home in variables whose names end in PATH. Any other value, and any secret, stays as it is.

So a password or a script may hold a `$`, and no variable of the host is ever read.
"""

import re
from collections.abc import Mapping

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret

_REFERENCE = re.compile(r"\$\$|\$(\w+)|\$\{(\w+)\}")
_TILDE = re.compile(r"(?<![^:])~(?![^/:])")


def is_search_path(name: str) -> bool:
    return name.endswith("PATH")


def stacked(below: Mapping[str, str | Secret], top: Mapping[str, str | Secret]) -> dict[str, str | Secret]:
    """Two layers as one. A reference to what `below` does not set is kept for the layer under that."""
    variables = {**below, **top}
    for name, value in top.items():
        if is_search_path(name) and isinstance(value, str):
            known = {each: below[each] for each in ("PATH", name) if each in below}
            variables[name] = _filled(name, value, known)
    return variables


def expanded(env: Mapping[str, str | Secret], below: Mapping[str, str], home: str) -> dict[str, str]:
    """The values that a process gets, when `env` is laid over the variables of a running sandbox."""
    values = {}
    for name, value in env.items():
        if isinstance(value, Secret):
            values[name] = value.reveal()
        elif is_search_path(name):
            known = {"HOME": home, "PATH": below.get("PATH", ""), name: below.get(name, "")}
            values[name] = _filled(name, _TILDE.sub("${HOME}", value), known)
        else:
            values[name] = value
    return values


def _filled(name: str, text: str, known: Mapping[str, str | Secret]) -> str:
    def value_of(reference: re.Match[str]) -> str:
        value = known.get(reference[1] or reference[2], reference[0])
        if isinstance(value, Secret):
            raise UsageError(f"env[{name!r}] has {reference[0]}, which is a secret(...). Give it as plain text.")
        return value

    entries = []
    for entry in text.split(":"):
        filled = _REFERENCE.sub(value_of, entry)
        # An empty entry would stand for the current folder.
        if filled or not entry:
            entries.append(filled)
    return ":".join(entries)
