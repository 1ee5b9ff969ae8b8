"""The names of what attempts are measured by."""

from typing import Literal

Better = Literal["higher", "lower"]
PASS = "pass"
"""The measure that every attempt has: 1 for a pass, and 0 for a fail."""
LONGEST_NAME = 100


def is_measure_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip()) and name.isprintable() and len(name) <= LONGEST_NAME
