"""An MCP server that is reached over HTTP."""

from collections.abc import Mapping
from typing import Any, Literal, Required, TypedDict
from urllib.parse import urlsplit

import msgspec

from fairtrial.core.errors import UsageError, refuse_unknown
from fairtrial.core.headers import Headers, checked_headers, secrets_in
from fairtrial.core.secrets import Secret, as_text

Transport = Literal["sse", "streamable-http"]
_TRANSPORTS: dict[str, Transport] = {"sse": "sse", "http": "streamable-http", "streamable-http": "streamable-http"}


class RemoteMcpSettings(TypedDict, total=False):
    url: Required[str | Secret]
    headers: Mapping[str, str | Secret]
    type: Literal["http", "streamable-http", "sse"]
    """By default "sse" for an address that ends in /sse."""
    version: str
    """Change it when the server has changed, and an experiment runs its attempts again."""


class RemoteMcpServer(msgspec.Struct, frozen=True):
    transport: Transport
    url: str | Secret
    headers: Headers = ()
    version: str = ""
    is_inside: bool = False
    """The sandbox reaches it by itself, as it does a task's sidecar. Otherwise the gateway does."""

    @property
    def secrets(self) -> list[Secret]:
        return secrets_in((("url", self.url), *self.headers))

    def address(self) -> str:
        url = as_text(self.url).strip()
        try:
            parts = urlsplit(url)
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            is_sound = False
        if not is_sound or not url.isprintable():
            source = self.url.variable if isinstance(self.url, Secret) else "An MCP server's url"
            raise UsageError(f"{source} must be an http or https address with no user name. A login goes in headers.")
        return url


def remote_server(settings: Mapping[str, Any]) -> RemoteMcpServer:
    refuse_unknown(settings, RemoteMcpSettings.__annotations__)
    url = settings["url"]
    if not isinstance(url, str | Secret):
        raise UsageError(f"An MCP server's url must be a string or secret(...), not {type(url).__name__}.")
    looks_old = isinstance(url, str) and url.partition("?")[0].rstrip("/").endswith("/sse")
    kind = settings.get("type", "sse" if looks_old else "http")
    if not isinstance(kind, str) or kind not in _TRANSPORTS:
        raise UsageError(f'An MCP server\'s type must be "http" or "sse", not {kind!r}.')
    headers = checked_headers(settings.get("headers", {}))
    server = RemoteMcpServer(_TRANSPORTS[kind], url, headers, version=str(settings.get("version", "")))
    if isinstance(url, str):
        server.address()
    return server
