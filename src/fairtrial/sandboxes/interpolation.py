"""`${NAME}` in files that others have written. What a name stands for is the caller's to say."""

import os
import re
from collections.abc import Callable

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, as_text, mask, remember, remember_variable

Lookup = Callable[[str, bool], str | Secret | None]
"""Of a name, and of whether the file can do without it. None when it is not set."""
_REFERENCE = re.compile(
    r"\$(?:(?P<escaped>\$)|(?P<bare>[A-Za-z_]\w*)|\{(?P<name>\w+)(?P<sign>:?[-?+])?(?P<word>[^}]*)\})"
)
_RANDOM_LOOKING = re.compile(r"(?=[a-zA-Z]*\d)[a-zA-Z\d]{16}")


def of_the_host(name: str) -> str | Secret | None:
    """Such a file cannot say secret(...), so the value counts as well as the name."""
    value = os.environ.get(name)
    remember_variable(name, value or "", shortest=8)
    if value and _RANDOM_LOOKING.search(value):
        remember(value)
    return Secret(name) if value and mask(value) != value else value


def expanded(text: str, lookup: Lookup) -> str | Secret:
    """A secret stays one when it is the whole text."""
    if whole := _REFERENCE.fullmatch(text):
        return _value_of(whole, lookup)
    return _REFERENCE.sub(lambda reference: as_text(_value_of(reference, lookup)), text)


def _value_of(reference: re.Match[str], lookup: Lookup) -> str | Secret:
    if reference["escaped"]:
        return "$"
    name, sign, word = reference["bare"] or reference["name"], reference["sign"] or "", reference["word"] or ""
    if (word and not sign) or "${" in word:
        raise UsageError(f"{reference[0]} is not of the form ${{NAME}} or ${{NAME:-default}}")
    value = lookup(name, sign.endswith(("-", "+")))
    if value == "" and sign.startswith(":"):
        value = None
    if sign.endswith("+"):
        return "" if value is None else word
    if value is None and not sign.endswith("-"):
        raise UsageError(f"the variable {name} is not set")
    return word if value is None else value
