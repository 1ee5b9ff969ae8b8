"""Container images made on this machine, since none can be pulled."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

from support import needs
from support.project import clean_env

PYTHON = f"localhost/test-base:2-{sys.version_info.minor}"
BUSYBOX = "localhost/test-busybox:1"
DEBIAN = "localhost/test-debian:1"
PROGRAMS = (
    "sh bash cat chmod cmp cp date echo env grep head id ln ls mkdir mkfifo mv rm setsid sleep test touch tr true"
)
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Images:
    """Those of one engine, with its command line."""

    def __init__(self, engine, env=None):
        needs.program(engine)
        self.name, self.env = engine, env or {}

    def ask(self, *arguments):
        return subprocess.run([self.name, *arguments], env=clean_env(**self.env), capture_output=True, text=True)

    def get(self, image):
        if self.ask("image", "inspect", image).returncode:
            pack, path = {
                PYTHON: (_pack_python, "/opt/python/bin:/bin"),
                BUSYBOX: (_pack_busybox, "/bin"),
                DEBIAN: (lambda _: debian_archive(), SYSTEM_PATH),
            }[image]
            with tempfile.TemporaryDirectory() as scratch:
                imported = self.ask("import", "--change", f"ENV PATH={path}", pack(Path(scratch)), image)
            assert imported.returncode == 0, imported.stderr
        return image


def podman_image():
    return Images("podman").get(PYTHON)


def _pack_busybox(scratch):
    """It has no C library, no bash and no Python."""
    busybox, top = needs.program("busybox"), scratch / "top"
    for folder in ("bin", "etc", "root", "tmp"):
        (top / folder).mkdir(parents=True)
    (top / "tmp").chmod(0o1777)
    shutil.copy(busybox, top / "bin/busybox")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (top / "bin" / name).symlink_to("busybox")
    (top / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (top / "etc/group").write_text("root:x:0:\n")
    return shutil.make_archive(scratch / "image", "tar", top)


def debian_archive():
    """Debian's least, which has bash and no Python. It takes half a minute to make, so it is kept."""
    archive = needs.TEST_CACHE / "debian-1.tar"
    needs.TEST_CACHE.mkdir(parents=True, exist_ok=True)
    with open(needs.TEST_CACHE / "debian.lock", "w") as lock, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            if os.geteuid():
                needs.missing("Only root can make a Debian image")
            top, bootstrap = scratch / "top", [needs.program("debootstrap"), "--variant=minbase", "bookworm"]
            subprocess.run(["unshare", "--mount", *bootstrap, top], check=True, capture_output=True)
            for unused in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "dev"):
                shutil.rmtree(top / unused)
            shutil.move(shutil.make_archive(scratch / "image", "tar", top), draft := archive.with_suffix(".draft"))
            draft.rename(archive)
    return archive


def _pack_python(scratch):
    """This Python and a few programs."""
    archive = scratch / "image.tar"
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
    return archive
