"""No isolation: a temporary folder, an empty home and a few variables."""

import os
import sys
from pathlib import Path
from typing import Any

from fairtrial.core.trees import remove_tree
from fairtrial.sandboxes._bubblewrap import host_versions
from fairtrial.sandboxes.base import Built, Sandbox
from fairtrial.sandboxes.box import Box, Launch, Layout
from fairtrial.sandboxes.certificates import host_certificates
from fairtrial.sandboxes.folders import fresh_folder, move_parts
from fairtrial.sandboxes.guests import GUEST_ARGUMENTS, start_guest
from fairtrial.sandboxes.system_view import PYTHON


def host() -> Sandbox:
    """Commands run as you, with your files and your network within their reach."""
    return Host()


class Host:
    id = "host"
    isolated = False

    def describe(self) -> dict[str, Any]:
        return {"sandbox": self.id, **host_versions()}

    def problem(self) -> str | None:
        return None

    async def prepare(self) -> None:
        pass

    async def has_lost(self, built: Path) -> bool:
        return False

    async def start(self, built: Built | None, launch: Launch) -> Box:
        folder = await fresh_folder(built)
        (folder / "tmp").mkdir()
        # Version managers' shims look in the home, which is empty here, so our own Python comes first.
        path = os.pathsep.join([os.path.join(sys.base_prefix, "bin"), os.environ.get("PATH", os.defpath)])
        layout = Layout(
            str(folder / "workspace"),
            str(folder / "home"),
            {"PATH": path, "TMPDIR": str(folder / "tmp"), **host_certificates()},
            {mount: str(mount) for mount in launch.mounts},
            export=lambda dest: move_parts(folder, dest),
            dispose=lambda _: remove_tree(folder),
            base=built.folder / "workspace" if built else None,
            is_on_the_host=True,
        )
        guest = start_guest([PYTHON, *GUEST_ARGUMENTS], env={}, cwd=folder / "workspace", our_python=True)
        return await Box(guest, layout).open(launch)
