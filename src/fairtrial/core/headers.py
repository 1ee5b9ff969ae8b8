"""HTTP headers that a user names, whose values may be secrets."""

import re
from collections.abc import Iterable, Mapping

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, as_text, remember

Headers = tuple[tuple[str, str | Secret], ...]

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_FOR_A_LOGIN = re.compile(r"authorization|cookie|key|token|secret", re.IGNORECASE)
_SHORTEST_LOGIN = 12


def checked_headers(headers: object) -> Headers:
    if not isinstance(headers, Mapping):
        raise UsageError(f"headers must be a mapping from names to values, not {type(headers).__name__}.")
    for name, value in headers.items():
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise UsageError(f"headers has {name!r}, which cannot be the name of a header.")
        if not isinstance(value, str | Secret):
            raise UsageError(f"headers[{name!r}] must be a string or secret(...), not {type(value).__name__}.")
        if isinstance(value, str):
            _check_text(name, value)
    return tuple(headers.items())


def _check_text(name: str, value: str) -> None:
    if any(sign in value for sign in ("Secret(variable=", "[object Object]", "${")):
        raise UsageError(
            f'headers[{name!r}] is text, and nothing in it is filled in. Write secret("NAME", prefix="Bearer ").'
        )
    if not value.isprintable():
        raise UsageError(f"headers[{name!r}] has a line break or a control character in it.")
    if _FOR_A_LOGIN.search(name) and len(token_in(value)) >= _SHORTEST_LOGIN:
        remember(token_in(value))


def token_in(value: str) -> str:
    """Without a scheme such as Bearer, since a server may quote the token alone."""
    return value.rpartition(" ")[2]


def revealed_headers(headers: Iterable[tuple[str, str | Secret]]) -> dict[str, str]:
    """By their names in lower case."""
    revealed = {}
    for name, value in headers:
        text = revealed[name.lower()] = as_text(value).strip()
        if isinstance(value, Secret):
            remember(token_in(text))
            if not text.isprintable():
                raise UsageError(f"{value.variable} has a line break or a control character in it.")
    return revealed


def secrets_in(headers: Headers) -> list[Secret]:
    return [value for _, value in headers if isinstance(value, Secret)]
