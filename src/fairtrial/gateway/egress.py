"""Which destinations a sandbox may reach through the gateway."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from fairtrial.core.errors import UsageError, did_you_mean

Egress = Literal["proxy", "deny-all", "allow-all"] | Sequence[str]

_NAMED = ("proxy", "deny-all", "allow-all")
_HOST = re.compile(r"((?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_PUBLIC_LOOKING = re.compile(r"([a-z0-9_-]+\.)+[a-z][a-z0-9-]*")
_LOCAL_DOMAINS = (".localhost", ".localdomain", ".local", ".internal", ".intranet", ".lan", ".home", ".corp", ".arpa")


def checked_egress(value: object) -> Egress:
    if isinstance(value, str) and value in _NAMED:
        return value
    if not isinstance(value, list | tuple):
        hint = did_you_mean(str(value), _NAMED)
        raise UsageError(f'egress must be "proxy", "deny-all", "allow-all" or a list of hosts, not {value!r}.{hint}')
    for host in value:
        if not isinstance(host, str) or not (_HOST.fullmatch(host.lower()) or _range_of(host)):
            raise UsageError(
                f'egress has {host!r}. Write "example.com", "*.example.com", "example.com:8080" or "10.0.0.0/24".'
            )
    return tuple(host.lower() for host in value)


def refusal_of_name(egress: Egress, host: str, port: int) -> str | None:
    """Decided before any look-up, since a DNS query is itself a way out."""
    if egress == "deny-all":
        return "egress is deny-all"
    if isinstance(egress, str) or _entry_for(egress, host, port):
        return None
    return "not in the egress list"


def refusal_of_address(egress: Egress, host: str, port: int, address: str) -> str | None:
    """Decided for the very address that will be connected to."""
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        embedded = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        ip = ip.ipv4_mapped or ip.sixtofour or embedded or ip
    if (ip.is_global and not ip.is_multicast) or _may_be_private(egress, host, port):
        return None
    return "a private address that is not in the egress list"


def refusal_through_a_proxy(egress: Egress, host: str, port: int, addresses: Sequence[str]) -> str | None:
    """The host's proxy picks the address, so all that we know of must pass. With none, only the name can tell."""
    for address in addresses:
        if refusal := refusal_of_address(egress, host, port, address):
            return refusal
    name = host.lower().rstrip(".")
    looks_public = _PUBLIC_LOOKING.fullmatch(name) and not name.endswith(_LOCAL_DOMAINS)
    if addresses or looks_public or _may_be_private(egress, host, port):
        return None
    return "a name on a private network that is not in the egress list"


def _may_be_private(egress: Egress, host: str, port: int) -> bool:
    if isinstance(egress, str):
        return egress == "allow-all"
    # Anyone may hold a name under a wildcard, and point it at a private address.
    return _entry_for([entry for entry in egress if "*" not in entry], host, port) is not None


def _range_of(entry: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    with suppress(ValueError):
        return ipaddress.ip_network(entry) if "/" in entry else None
    return None


def _entry_for(hosts: Sequence[str], host: str, port: int) -> str | None:
    host = host.lower().rstrip(".")
    for entry in hosts:
        if addresses := _range_of(entry):
            # Not a name that leads there, since to find that out would take a look-up.
            with suppress(ValueError):
                if ipaddress.ip_address(host) in addresses:
                    return entry
            continue
        match = _HOST.fullmatch(entry)
        assert match
        name, only_port = match[1].strip("[]").rstrip("."), match[2]
        named = host.endswith(name[1:]) if name.startswith("*") else host == name
        if named and (only_port is None or int(only_port) == port):
            return entry
    return None
