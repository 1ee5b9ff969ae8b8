"""Reads a file of someone else's format into typed fields."""

import re
from typing import Any, TypeVar

import msgspec

from fairtrial.core.errors import UsageError

T = TypeVar("T")


class Fields(msgspec.Struct, forbid_unknown_fields=True):
    pass


def converted(data: Any, kind: type[T], path: str = "") -> T:
    """The error names the field by its whole path."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at `$")
        where = path + where.removesuffix("`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", what):
            name = f"{where}.{unknown[1]}".lstrip(".")
            raise UsageError(f"the field `{name}` is not supported") from None
        raise UsageError(f"`{where.lstrip('.')}`: {what}" if where else what) from None
