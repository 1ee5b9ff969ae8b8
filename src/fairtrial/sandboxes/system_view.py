"""The part of the host that a bubblewrap sandbox sees: system folders, toolchains and a minimal /etc."""

import glob
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fairtrial.sandboxes.base import HOME, UID
from fairtrial.sandboxes.cache import new_scratch
from fairtrial.sandboxes.certificates import stage_certificates

PYTHON = os.path.realpath(sys.executable)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_TOOLCHAIN_PARTS = ("bin", "lib", "lib64", "libexec", "include", "ssl")
_ETC_COPIED = (
    "ld.so.cache",
    "os-release",
    "protocols",
    "services",
    "resolv.conf",
    "ssl/openssl.cnf",
    "ssl/cert.pem",
)
# Not /etc/ssl or /etc/pki as a whole: private keys live there.
_ETC_BOUND = (
    "alternatives",
    "ssl/certs",
    "ca-certificates",
    "pki/tls/certs",
    "pki/ca-trust",
    "fonts",
    "java*",
)
_ETC_WRITTEN = {
    "passwd": f"root:x:0:0::/root:/bin/sh\nagent:x:{UID}:{UID}::{HOME}:/bin/bash\n",
    "group": f"root:x:0:\nagent:x:{UID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


def in_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _SYSTEM)


def system_binds() -> list[str]:
    arguments = []
    for folder in _SYSTEM:
        if os.path.islink(folder):
            arguments += ["--symlink", os.readlink(folder), folder]
        elif os.path.isdir(folder):
            arguments += ["--ro-bind", folder, folder]
    return arguments


@cache
def toolchains() -> list[Path]:
    """The installations of our Python and of the user's Node, wherever pyenv, uv or nvm put them."""
    programs = filter(None, [PYTHON, shutil.which("node")])
    return list(dict.fromkeys(Path(program).resolve().parents[1] for program in programs))


def toolchain_binds(tools: Sequence[Path]) -> list[str]:
    # Only these parts, since a prefix such as ~/.local holds the user's data too.
    paths = [prefix / part for prefix in toolchains() for part in _TOOLCHAIN_PARTS]
    shown = [path for path in (*paths, *tools) if path.exists() and not in_system(path)]
    arguments = [word for path in shown for word in ("--ro-bind", str(path), str(path))]
    if (uv := shutil.which("uv")) and "shims" not in uv:
        arguments += ["--ro-bind", uv, "/opt/fairtrial/bin/uv"]
    return arguments


def search_path(tools: Sequence[Path]) -> str:
    extra = [tool / "bin" if (tool / "bin").is_dir() else tool for tool in tools]
    own = [prefix / "bin" for prefix in toolchains() if prefix != Path("/usr")]
    system = ["/opt/fairtrial/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
    return ":".join(map(str, [f"{HOME}/.local/bin", *extra, *own, *system]))


@cache
def etc() -> tuple[list[str], dict[str, str]]:
    """The arguments that mount /etc, and the variables that point into it."""
    folder = new_scratch()
    (folder / "ssl").mkdir()
    for name, text in _ETC_WRITTEN.items():
        (folder / name).write_text(text)
    for name in _ETC_COPIED:
        if os.path.isfile(f"/etc/{name}"):
            shutil.copyfile(f"/etc/{name}", folder / name)
    arguments = ["--ro-bind", str(folder), "/etc"]
    for path in (path for pattern in _ETC_BOUND for path in glob.glob(f"/etc/{pattern}/")):
        (folder / path.removeprefix("/etc/")).mkdir(parents=True)
        arguments += ["--ro-bind", path, path]
    return arguments, stage_certificates(folder / "fairtrial")
