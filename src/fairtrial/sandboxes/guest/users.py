"""In a container the guest may be root, and act for any user of the image. Elsewhere nothing here is used."""

from __future__ import annotations

import os
import sys

from . import libc
from .seccomp import CALLS, packed

SETTINGS = dict(word.split("=", 1) for word in sys.argv if "=" in word)
_DROP_FROM_BOUNDING_SET, _CAP_SYS_PTRACE = 24, 19


def enter_workspace(may_make_it: bool) -> None:
    """In a container it is an ordinary folder, which an agent may remove or replace."""
    if "workdir" in SETTINGS:
        if may_make_it and not os.path.lexists(SETTINGS["workdir"]):
            os.makedirs(SETTINGS["workdir"], exist_ok=True)
        if os.path.isdir(SETTINGS["workdir"]):
            os.chdir(SETTINGS["workdir"])


# On import, since the modules after this one take the current folder for the workspace.
enter_workspace(may_make_it=True)


class User:
    name, home = "root", "/root"
    uid = gid = 0
    groups: list[int] = []


def rows_of(file: str) -> list[list[str]]:
    """Not by the C library, which would look for the image's own modules."""
    try:
        with open(file, errors="replace") as lines:
            return [row for row in (line.rstrip("\n").split(":") for line in lines) if len(row) >= 4]
    except FileNotFoundError:
        return []


def id_of(wanted: str, row: list[str] | None, kind: str) -> int:
    if row:
        return int(row[2])
    if wanted.isdecimal():
        return int(wanted)
    if wanted == "root":
        return 0
    raise OSError(0, f"The image has no {kind} named {wanted}.")


def do_switch_user(_: int, spelled: bytes) -> list[bytes]:
    """To USER or USER:GROUP, each a name or a number. The answer is its name, its number and its home."""
    name, _colon, group = os.fsdecode(spelled).partition(":")
    account = next((row for row in rows_of("/etc/passwd") if name in (row[0], row[2]) and len(row) > 5), None)
    groups = rows_of("/etc/group")
    uid, gid = id_of(name, account, "user"), int(account[3]) if account else 0
    if group:
        gid = id_of(group, next((row for row in groups if row[0] == group), None), "group")
    User.uid, User.gid = uid, gid
    User.name = account[0] if account else "agent" if uid else "root"
    User.groups = [] if group else [int(row[2]) for row in groups if User.name in row[3].split(",")]
    User.home = account[5] if account else "/root"
    # An agent keeps its settings there.
    if uid and not (os.path.isdir(User.home) and os.stat(User.home).st_uid == uid):
        User.home = f"/home/{User.name}"
    if not os.path.isdir(User.home):
        os.makedirs(User.home)
        os.chown(User.home, uid, gid)
    return [os.fsencode(User.name), b"%d" % uid, os.fsencode(User.home)]


def write_as_user() -> None:
    """For the calling thread, which serves one request."""
    if User.uid or User.gid:
        set_groups()
        libc.call("setfsgid", User.gid)
        libc.call("setfsuid", User.uid)


def become_user() -> None:
    """For the calling thread and what it starts. The C library's functions would change every thread."""
    if User.uid or User.gid:
        set_groups()
        libc.call("syscall", CALLS["setresgid"], User.gid, User.gid, User.gid)
        libc.call("syscall", CALLS["setresuid"], User.uid, User.uid, User.uid)


def set_groups() -> None:
    groups = [User.gid, *User.groups]
    libc.call("syscall", CALLS["setgroups"], len(groups), b"".join(packed(group, 4) for group in groups))


def keep_tracing_to_ourselves() -> None:
    """We need it to tell whose a process of another user is. A command that had it could take us over."""
    if "root" in SETTINGS:
        libc.call("prctl", _DROP_FROM_BOUNDING_SET, _CAP_SYS_PTRACE, 0, 0, 0)
