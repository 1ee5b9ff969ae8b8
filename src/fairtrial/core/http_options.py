"""The address and the headers that a user gives for a server, any of which may be a secret."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote, unquote_plus, urlsplit

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import MASK, Secret, as_text, is_key_of_data, mask, remember, spellings_of, with_plain_signs

Headers = tuple[tuple[str, str | Secret], ...]

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SET_BY_THE_CLIENT = ("content-length", "transfer-encoding")
_FOR_A_LOGIN = re.compile(
    r"authorization|cookie|(^|[-_])(api-?)?(key|token|secret|password|auth|credential)$", re.IGNORECASE
)
_PLAIN_WORDS = re.compile(r"[a-z]{1,15}([_-][a-z]{1,15})?")
_WORDS = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)([_-]([A-Z]?[a-z]+|[A-Z]+|\d{1,4}))*|\d{4}-\d\d-\d\d")
"""Such as a team, a region or a date."""
_SHORTEST_LOGIN = 12
_SHORTEST_NAMED_LOGIN = 8


def checked_headers(headers: object) -> Headers:
    if not isinstance(headers, Mapping):
        raise UsageError(f"headers must be a mapping from names to values, not {type(headers).__name__}.")
    for name, value in headers.items():
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name.lower() in _SET_BY_THE_CLIENT:
            raise UsageError(f"{name!r} is no header that can be set.")
        if not isinstance(value, str | Secret):
            raise UsageError(f"headers[{name!r}] must be a string or secret(...), not {type(value).__name__}.")
        if isinstance(value, str):
            _check_text(name, value)
    return tuple(headers.items())


def _check_text(name: str, value: str) -> None:
    if _is_unfilled(value):
        raise UsageError(
            f'headers[{name!r}] is text, and nothing in it is filled in. Write secret("NAME", prefix="Bearer ").'
        )
    if not value.isprintable():
        raise UsageError(f"headers[{name!r}] has a line break or a control character in it.")
    if _FOR_A_LOGIN.search(name) and len(token_in(value)) >= _SHORTEST_LOGIN:
        remember(token_in(value))


def checked_url(url: object) -> str | Secret:
    if isinstance(url, str):
        revealed_url(url)
    elif not isinstance(url, Secret):
        raise UsageError(f"The url must be a string or secret(...), not {type(url).__name__}.")
    return url


def revealed_url(url: str | Secret) -> str:
    """The error does not quote it, since it may hold a key."""
    text, source = as_text(url).strip(), url.variable if isinstance(url, Secret) else "The url"
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and text.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError(f"{source} must be an http or https address, such as https://example.com/path.")
    if parts.username is not None:
        raise UsageError(f"{source} must have no user name. Send an Authorization header instead.")
    for token in tokens_in_url(text) if isinstance(url, Secret) else _named_keys_in(parts.query):
        remember(token)
    if _is_unfilled(text):
        raise UsageError('The url is text, and nothing in it is filled in. Write secret("NAME", prefix="https://...").')
    return text


def tokens_in_url(url: str) -> list[str]:
    """The parts that may be a key. A server quotes its path without the rest."""
    parts = urlsplit(url)
    pieces = [*parts.path.split("/"), *(pair.partition("=")[2] for pair in parts.query.split("&"))]
    return [url, *_keys_among(pieces)]


def _named_keys_in(query: str) -> list[str]:
    pairs = [pair.partition("=")[::2] for pair in query.split("&")]
    keys = [value for name, value in pairs if _FOR_A_LOGIN.search(name) and not is_key_of_data(name, value)]
    return _keys_among(keys)


def _keys_among(pieces: list[str]) -> list[str]:
    """A server may quote a piece of an address as it was sent, or decoded."""
    return list(filter(_may_be_a_key, {*pieces, *map(unquote, pieces), *map(unquote_plus, pieces)}))


def tokens_in_headers(headers: Mapping[str, str]) -> list[str]:
    """Those that may be a key. In a header that is named for one, even plain words may."""
    tokens = {name: token_in(value) for name, value in headers.items()}
    return [
        each
        for name, each in tokens.items()
        if _may_be_a_key(each)
        or (len(each) >= _SHORTEST_NAMED_LOGIN and (_FOR_A_LOGIN.search(name) or not _WORDS.fullmatch(each)))
    ]


def _may_be_a_key(text: str) -> bool:
    """To mask ordinary words would change what an agent or a judge reads."""
    return len(text) >= _SHORTEST_LOGIN and not _PLAIN_WORDS.fullmatch(text)


def _is_unfilled(text: str) -> bool:
    return any(sign in text for sign in ("Secret(variable=", "[object Object]", "${"))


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


class TokenMask:
    """Keeps the secrets among some tokens out of a server's replies, and leaves all else as it is."""

    def __init__(self, tokens: Iterable[str]) -> None:
        secret_tokens = [token for token in tokens if mask(token) != token]
        self._spellings = sorted({each for token in secret_tokens for each in spellings_of(token)}, key=len)[::-1]

    def masked(self, data: bytes) -> bytes:
        if not self._spellings:
            return data
        text = with_plain_signs(data.decode(errors="surrogateescape"))
        found = [spelling for spelling in self._spellings if spelling in text]
        for spelling in found:
            text = text.replace(spelling, MASK)
        return text.encode(errors="surrogateescape") if found else data
