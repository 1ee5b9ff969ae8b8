"""A task's network modes. They narrow the evaluation's egress, and never widen it."""

import ipaddress
from contextlib import suppress

from fairtrial.core.errors import UsageError
from fairtrial.frontends.tasks.fields import Network
from fairtrial.gateway.egress import Egress, checked_egress, refusal_of_address


def limit_of(*levels: Network) -> Egress | None:
    """By the first that has a mode. None is no limit."""
    level = next(each for each in levels if each.network_mode)
    if level.network_mode == "public":
        return None
    if level.network_mode == "no-network" or not level.allowed_hosts:
        return "deny-all"
    hosts = [f"[{host}]" if host.count(":") > 1 and "/" not in host else host for host in level.allowed_hosts]
    try:
        return checked_egress([host.strip() for host in hosts])
    except UsageError as error:
        raise UsageError(str(error).replace("egress", "`allowed_hosts`", 1)) from None


def refuse_unreachable(limit: Egress | None, egress: Egress | None) -> None:
    """A task that names a private address would otherwise fail for a reason that is not the agent's."""
    if egress not in (None, "proxy") or limit is None or isinstance(limit, str):
        return
    for entry in limit:
        with suppress(ValueError):
            address = str(ipaddress.ip_network(entry.strip("[]")).network_address)
            if address not in ("0.0.0.0", "::") and refusal_of_address("proxy", address, 0, address):
                cure = f'To open it, give the tasks an egress= list that has "{entry}".'
                raise UsageError(f"`allowed_hosts` has {entry}, which is private. {cure}")
