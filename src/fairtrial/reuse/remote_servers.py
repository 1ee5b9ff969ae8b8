"""Asks a remote MCP server for its tools, which its owner may have changed since an attempt ran."""

import asyncio
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from fairtrial.agents.evidence.mcp import PROBE_SECONDS, notes_in
from fairtrial.agents.placement import BRIDGE, STARTER
from fairtrial.core.errors import InfraError
from fairtrial.core.remote_mcp import RemoteMcpServer
from fairtrial.gateway.gate import Gate
from fairtrial.gateway.mcp_endpoint import McpEndpoint
from fairtrial.route.upstream import Upstream


def current_listing(name: str, server: RemoteMcpServer) -> str | None:
    """The digest that an attempt would note now. None when the server does not answer."""
    # The caller may be on an event loop already.
    with ThreadPoolExecutor(1) as pool, suppress(InfraError):
        return pool.submit(asyncio.run, _ask(name, server)).result()
    return None


async def _ask(name: str, server: RemoteMcpServer) -> str | None:
    """By the very way that an agent's request takes, so that the two digests agree."""
    async with Upstream() as upstream:
        gate = Gate("deny-all", upstream, emit=lambda _: None)
        gate.mcp_servers.append(endpoint := McpEndpoint(name, server, upstream))
        try:
            return await asyncio.to_thread(_probe, server.transport, await gate.listen(None) + endpoint.path)
        finally:
            await gate.close()


def _probe(transport: str, url: str) -> str | None:
    python = [sys.executable, "-I", "-S"]
    with tempfile.TemporaryDirectory() as folder, suppress(subprocess.TimeoutExpired):
        settings = Path(folder, "server")
        settings.write_text(json.dumps({"argv": [*python, str(BRIDGE), transport, url], "cwd": folder, "env": {}}))
        subprocess.run([*python, STARTER, settings, "--probe"], stdin=subprocess.DEVNULL, timeout=PROBE_SECONDS)
        return notes_in(settings.with_suffix(".notes").read_bytes()).listing
    return None
