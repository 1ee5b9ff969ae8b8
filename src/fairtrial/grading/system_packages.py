"""What root installs into the system is not brought to the tests, and its lack is not the agent's failure."""

import re

from fairtrial.core.errors import InfraError
from fairtrial.sandboxes.box import Box

_LACKING_MODULE = re.compile(r"No module named '(\w+)'")
MOST_TRIED = 5


async def refuse_left_behind(output: str, agents_box: Box) -> None:
    """`output` is that of tests that failed."""
    for name in list(dict.fromkeys(_LACKING_MODULE.findall(output)))[:MOST_TRIED] if agents_box.is_root else ():
        # Isolated, so that a module of the workspace is not found.
        if await agents_box.exec(["python3", "-I", "-c", f"import {name}"], timeout=60, by_body=True):
            raise InfraError(
                f"The tests lack {name}, which the agent installed into the system as root. Only its workspace and its "
                "home are brought to them. Give it a virtual environment there, or another user.",
                cause="evidence",
            )
