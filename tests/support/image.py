"""A small container image made of this machine's own files, since none can be pulled."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

from support import needs

IMAGE = f"localhost/test-base:2-{sys.version_info.minor}"
PROGRAMS = (
    "sh bash cat chmod cmp cp date echo env grep head id ln ls mkdir mkfifo mv rm setsid sleep test touch tr true"
)


def podman_image():
    needs.program("podman")
    if subprocess.run(["podman", "image", "exists", IMAGE]).returncode:
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            _pack(archive.name)
            change = "ENV PATH=/opt/python/bin:/bin"
            subprocess.run(["podman", "import", "--quiet", "--change", change, archive.name, IMAGE], check=True)
    return IMAGE


def _pack(archive):
    stdlib, python = Path(sysconfig.get_path("stdlib")), Path(sys.executable).resolve()
    files = {f"bin/{name}": shutil.which(name) for name in PROGRAMS.split()} | {"opt/python/bin/python3": python}
    linked = subprocess.run(["ldd", *files.values(), *stdlib.glob("lib-dynload/*.so")], capture_output=True, text=True)
    libraries = {Path(path) for path in re.findall(r"(/\S+) \(0x", linked.stdout)}
    libc = next(path for path in libraries if path.name == "libc.so.6")
    libraries |= {libc.with_name(name) for name in ("libdl.so.2", "librt.so.1", "libpthread.so.0")}
    for path in libraries:
        files[f"lib64/{path.name}" if path.name.startswith("ld-") else f"lib/{path.name}"] = path
    unwanted = re.compile(r"/(test|site-packages|idlelib|config-.*|.*\.opt-.\.pyc)$")
    with tarfile.open(archive, "w", dereference=True) as tar:
        for name, source in files.items():
            tar.add(source, name)
        tar.add(
            stdlib, f"opt/python/lib/{stdlib.name}", filter=lambda each: None if unwanted.search(each.name) else each
        )
        folder = tarfile.TarInfo("tmp")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o1777
        tar.addfile(folder)
