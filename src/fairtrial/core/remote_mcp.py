"""An MCP server that is reached over HTTP."""

from collections.abc import Mapping
from typing import Any, Literal, Required, TypedDict

import msgspec

from fairtrial.core.errors import UsageError, refuse_unknown
from fairtrial.core.http_options import Headers, checked_headers, checked_url, secrets_in
from fairtrial.core.secrets import Secret

Transport = Literal["sse", "streamable-http"]
_TRANSPORTS: dict[str, Transport] = {"sse": "sse", "http": "streamable-http", "streamable-http": "streamable-http"}


class RemoteMcpSettings(TypedDict, total=False):
    url: Required[str | Secret]
    headers: Mapping[str, str | Secret]
    type: Literal["http", "streamable-http", "sse"]
    """By default "sse" for an address that ends in /sse."""
    version: str
    """For a change that its list of tools does not show. An experiment then runs its attempts again."""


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


def remote_server(settings: Mapping[str, Any]) -> RemoteMcpServer:
    refuse_unknown(settings, RemoteMcpSettings.__annotations__)
    url = checked_url(settings["url"])
    looks_old = isinstance(url, str) and url.partition("?")[0].rstrip("/").endswith("/sse")
    kind = settings.get("type", "sse" if looks_old else "http")
    if not isinstance(kind, str) or kind not in _TRANSPORTS:
        raise UsageError(f'An MCP server\'s type must be "http" or "sse", not {kind!r}.')
    headers = checked_headers(settings.get("headers", {}))
    return RemoteMcpServer(_TRANSPORTS[kind], url, headers, version=str(settings.get("version", "")))
