"""The proxy through which the host itself reaches the internet."""

import ipaddress
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from fairtrial.core.secrets import remember_proxy_login

_SCHEMES = ("http", "https")
PROXY_VARIABLES = tuple(
    spelling for kind in (*_SCHEMES, "ftp", "all", "no") for spelling in (f"{kind}_proxy", f"{kind.upper()}_PROXY")
)


class Proxies:
    """From settings by kind: "http", "https", "all" and "no". It is false when they name no proxy that we can use."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.exceptions = settings.get("no", "").replace(",", " ").lower().split()
        self.by_scheme: dict[str, str] = {}
        self.passed_over = ""
        """Why a setting is not used."""
        for scheme in _SCHEMES:
            kind = scheme if settings.get(scheme) else "all"
            if not (address := settings.get(kind, "").strip()):
                continue
            remember_proxy_login(address)
            if "://" not in address:
                address = f"http://{address}"
            if _is_usable(address):
                self.by_scheme[scheme] = address
            else:
                self.passed_over = f"{kind.upper()}_PROXY is not an http:// or https:// address, so it is not used."

    def __bool__(self) -> bool:
        return bool(self.by_scheme)

    def for_host(self, scheme: str, host: str, port: int) -> str | None:
        """The proxy's address with its login, or None for a direct connection."""
        if scheme not in self.by_scheme:
            return None
        host = host.lower().rstrip(".")
        if is_loopback(host) or any(_is_excepted(entry, host, port) for entry in self.exceptions):
            return None
        return self.by_scheme[scheme]

    def variables(self) -> dict[str, str]:
        """In every spelling, since git passes over HTTP_PROXY and npm over ALL_PROXY."""
        if not self:
            return {}
        return proxy_variables(self.by_scheme, ["localhost", "127.0.0.1", *self.exceptions])


def proxy_variables(by_scheme: Mapping[str, str], exceptions: list[str]) -> dict[str, str]:
    variables = {f"{scheme}_proxy": address for scheme, address in by_scheme.items()}
    variables["no_proxy"] = "*" if "*" in exceptions else ",".join(dict.fromkeys(exceptions))
    return variables | {name.upper(): value for name, value in variables.items()}


def host_proxies() -> Proxies:
    """From the variables, or else from a Mac's network settings."""
    if sys.platform != "darwin" and not any(name in os.environ for name in PROXY_VARIABLES):
        return Proxies({})
    from urllib.request import getproxies  # It is slow to import.

    return Proxies(getproxies())


def host_proxy(url: str) -> str | None:
    """For aiohttp, whose trust_env would also add a login from ~/.netrc, in place of the key."""
    parts = urlsplit(url)
    return host_proxy_for(parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80))


def host_proxy_for(scheme: str, host: str, port: int) -> str | None:
    proxy = host_proxies().for_host(scheme, host, port)
    if proxy and sys.platform == "darwin":
        from urllib.request import proxy_bypass

        # Its settings have exceptions of their own.
        if proxy_bypass(host):
            return None
    return proxy


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def _is_usable(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in _SCHEMES and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _is_excepted(entry: str, host: str, port: int) -> bool:
    """An entry of NO_PROXY is *, an address or a range of them, or a domain. A domain or address may have a port."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]").rstrip(".")
    return entry == "*" or host == name or host.endswith(f".{name}")
