"""The address and the headers of a deployed agent, any of which may hold a secret."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import SplitResult, urlsplit

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, as_text, mask, remember

Text = str | Secret | Sequence[str | Secret]
"""A list is joined, as in `["Bearer ", secret("TOKEN")]`."""
Parts = tuple[str | Secret, ...]
SESSION = "{session_id}"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HOLDS_A_KEY = re.compile(r"authorization|cookie|(^|[-_])(api-?)?(key|token|secret|password)$", re.IGNORECASE)
_SET_BY_THE_CLIENT = ("content-length", "transfer-encoding")
_SECRET_AS_TEXT = re.compile(r"Secret\(variable=|\[object Object\]")
_SHORTEST_KEY = 12


class Endpoint:
    def __init__(self, url: Text, headers: Mapping[str, Text] | None) -> None:
        if not isinstance(headers, Mapping | None):
            raise UsageError(f"headers must be a mapping of names to values, not {type(headers).__name__}.")
        self._url = _parts_of(url, "The url")
        self._headers = {
            _checked_name(name): _parts_of(each, f"The header {name}") for name, each in (headers or {}).items()
        }
        every_part = [part for parts in (self._url, *self._headers.values()) for part in parts]
        self.secrets = [part for part in every_part if isinstance(part, Secret)]
        for name, parts in self._headers.items():
            if _HOLDS_A_KEY.search(name):
                _remember_written_key(parts)
        self.host = "http"
        if all(isinstance(part, str) for part in self._url):
            self.host = _split(self.url("")).hostname or self.host

    def url(self, session_id: str) -> str:
        url = _joined(self._url, "The url").replace(SESSION, session_id)
        _split(url)
        return url

    def headers(self, session_id: str) -> dict[str, str]:
        headers = {}
        for name, parts in self._headers.items():
            headers[name] = _joined(parts, f"The header {name}").replace(SESSION, session_id)
        return headers

    def __str__(self) -> str:
        """With no query, which may hold a key that we do not know."""
        shown = "".join(part if isinstance(part, str) else f"${part.variable}" for part in self._url)
        return mask(shown.partition("?")[0])


def _parts_of(given: object, what: str) -> Parts:
    parts = tuple(given) if isinstance(given, list | tuple) else (given,)
    for part in parts:
        if not isinstance(part, str | Secret):
            raise UsageError(f'{what} must be text, secret("VARIABLE") or a list of those, not {type(part).__name__}.')
        if isinstance(part, str) and _SECRET_AS_TEXT.search(part):
            raise UsageError(f'{what} has a secret written into text. Use a list: ["Bearer ", secret("VARIABLE")].')
        if isinstance(part, str) and not part.isprintable():
            raise UsageError(f"{what} has a line break or a control character in it.")
    return parts


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name) or name.lower() in _SET_BY_THE_CLIENT:
        raise UsageError(f"{name!r} is no header that can be set.")
    return name


def _remember_written_key(parts: Parts) -> None:
    """One that the file has read from its variable by itself."""
    for part in parts:
        if isinstance(part, str) and len(key := part.rpartition(" ")[2]) >= _SHORTEST_KEY:
            remember(key)


def _joined(parts: Parts, what: str) -> str:
    texts = []
    for part in parts:
        text = as_text(part)
        if isinstance(part, Secret):
            # A value that was read from a file often ends in a line break.
            remember(text := text.strip())
            if not text.isprintable():
                raise UsageError(f"{what} cannot be sent: {part.variable} has a line break or a control character.")
        texts.append(text)
    return "".join(texts)


def _split(url: str) -> SplitResult:
    """The error does not quote it, since it may hold a key."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UsageError("The url of http_agent() must be an http or https address, such as https://example.com/chat.")
    if parts.username is not None:
        raise UsageError("The url of http_agent() must have no user name. Send an Authorization header instead.")
    return parts
