"""The Python that runs the guest in a container. It is mounted with its own C library, so the image needs neither.

It is for the processor of the engine's machine. So it runs in an image for any other too, and is never emulated.
"""

import os
import sys
from pathlib import Path

from fairtrial.core.trees import digest
from fairtrial.sandboxes.cache import made_once, section
from fairtrial.sandboxes.containers.engine import Engine, new_name
from fairtrial.sandboxes.processors import hosts_processor
from fairtrial.sandboxes.programs import run_program

INSIDE = "/opt/fairtrial/python"
COMMAND = (f"{INSIDE}/lib/loader", "--library-path", f"{INSIDE}/lib", f"{INSIDE}/bin/python")
PROGRAM = f"{INSIDE}/python"
"""The same as one word."""
IS_THE_HOSTS = sys.platform == "linux"
FOR_OTHER_SYSTEMS = "docker.io/library/python:3.13.7-slim-bookworm"
_SCRIPT = Path(__file__).with_name("pack_python.py")


async def own_python(engine: Engine) -> Path:
    return await (_from_host() if IS_THE_HOSTS else from_image(engine, FOR_OTHER_SYSTEMS))


async def _from_host() -> Path:
    program = os.path.realpath(sys.executable)

    async def pack(draft: Path) -> None:
        await run_program("sandbox", program, "-I", "-S", _SCRIPT, draft)
        _finish(draft)

    return await made_once(_folder_for(f"{program} {sys.version}"), pack)


async def from_image(engine: Engine, image: str) -> Path:
    # The tag may stand for another processor's image, which was pulled before.
    platform = f"linux/{engine.machine.processor if engine.machine else hosts_processor()}"

    async def pack(draft: Path) -> None:
        name = new_name()
        options = ["--name", name, *engine.run_options(), "--network", "none", "--entrypoint", "python3"]
        options += ["--platform", platform]
        try:
            await engine.run("run", *options, image, "-I", "-S", "-c", _SCRIPT.read_text(), "/tmp/packed")
            await engine.run("cp", f"{name}:/tmp/packed/.", draft)
        finally:
            engine.remove("container", name)
        _finish(draft)

    return await made_once(_folder_for(f"{image} {platform}"), pack)


def _folder_for(source: str) -> Path:
    return section("environments") / digest(f"{source} {_SCRIPT.read_text()}")


def _finish(folder: Path) -> None:
    (folder / "python").write_text(f'#!/bin/sh\nexec {" ".join(COMMAND)} "$@"\n')
    # For every user of the image, whatever the host's umask.
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
