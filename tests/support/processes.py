"""Looks at the machine's processes, and runs ours as another user."""

import os
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from support import needs

NOBODY = 65534


def unique_seconds():
    """An argument for `sleep` that no other process has."""
    return f"1000.{uuid.uuid4().int % 10**12}"


def running(text):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (folder / "cmdline").read_bytes():
                found.append(int(folder.name))
    return found


def as_ordinary_user(project):
    """Makes the project's commands run as `nobody`, if we are root.

    Private folders on the way to Python and to the project are swapped for open ones that hold only those.
    """
    if os.geteuid():
        return
    top = project.root.parent
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", top], check=True)
    needed = [Path(sys.base_prefix), Path(sys.prefix), needs.REPO, top]
    private = {next((up for up in reversed(path.parents) if not up.stat().st_mode & 1), None) for path in needed}
    mounts = [word for folder in private - {None} for word in ("--tmpfs", folder)]
    for path in needed:
        mounts += [word for up in reversed(path.parents) for word in ("--dir", up)] + ["--bind", path, path]
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    project.prefix = ["bwrap", "--dev-bind", "/", "/", *mounts, "--cap-add", "ALL", *become]
    project.env |= {"HOME": str(top), "FAIRTRIAL_CACHE_DIR": str(top / "cache")}


def forbid_nested_namespaces(project):
    """Like a system on which what bubblewrap starts may make no namespace, so that there can be no fork server."""
    wrapper = project.root.parent / "bin" / "bwrap"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec {needs.program("bwrap")} --disable-userns "$@"\n')
    wrapper.chmod(0o755)
    project.env["PATH"] = f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}"
