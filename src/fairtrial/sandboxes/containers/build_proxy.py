"""Lets an image's build get out through the host's proxy. A RUN line may keep what it is given, so it gets no login."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from fairtrial.core.host_proxy import PROXY_VARIABLES, Proxies, host_proxies, is_loopback
from fairtrial.sandboxes.containers import docker_client
from fairtrial.sandboxes.containers.engine import Engine


@asynccontextmanager
async def proxy_options(engine: Engine) -> AsyncIterator[list[str]]:
    """For the engine's `build`. They hold until the block ends."""
    injected = docker_client.proxy_settings() if engine.name == "docker" else {}
    proxies = Proxies(injected) or host_proxies()
    variables = proxies.variables()
    if any("@" in address for address in injected.values()):
        # The Docker client adds its own value for each name that we do not give.
        variables = dict.fromkeys(PROXY_VARIABLES, "") | variables
    if not any(map(_needs_a_relay, proxies.by_scheme.values())):
        yield _as_arguments(variables)
        return
    from fairtrial.gateway.relay import relay_to

    network, host = ["--network=host"], "127.0.0.1"
    if engine.is_in_a_vm:
        network, host = [], "host.docker.internal" if engine.name == "docker" else "host.containers.internal"
    async with relay_to(proxies, host) as address:
        for scheme in proxies.by_scheme:
            variables[f"{scheme}_proxy"] = variables[f"{scheme.upper()}_PROXY"] = address
        yield [*network, *_as_arguments(variables)]


def _needs_a_relay(address: str) -> bool:
    """On the engine's own network, loopback is not the host's."""
    parts = urlsplit(address)
    return "@" in parts.netloc or is_loopback(parts.hostname or "")


def _as_arguments(variables: Mapping[str, str]) -> list[str]:
    return [f"--build-arg={name}={value}" for name, value in variables.items()]
