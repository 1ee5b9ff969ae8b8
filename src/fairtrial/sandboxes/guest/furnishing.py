"""Puts a built environment into a container, of which an image is then made."""

from __future__ import annotations

import os

from .files import is_folder, remove
from .users import User, rows_of


def do_furnish(_: int, source: bytes, place: bytes, clears: bytes, hands_over: bytes) -> list[bytes]:
    """What comes from `source` is the user's. With `hands_over`, so is what the image has there."""
    if clears:
        for name in os.listdir(place) if os.path.isdir(place) else ():
            remove(os.path.join(place, name))
    os.makedirs(place, exist_ok=True)
    if hands_over:
        give_an_account()
        os.chown(place, User.uid, User.gid)
        for top, folders, files in os.walk(place):
            for name in folders + files:
                os.lchown(os.path.join(top, name), User.uid, User.gid)
    if source:
        copy_into(source, place)
    return []


def give_an_account() -> None:
    """PostgreSQL and ssh refuse a user who has none."""
    if not any(row[2] == str(User.uid) for row in rows_of("/etc/passwd")):
        os.makedirs("/etc", exist_ok=True)
        with open("/etc/passwd", "a") as accounts:
            accounts.write(f"{User.name}:x:{User.uid}:{User.gid}::{User.home}:/bin/sh\n")


def copy_into(source: bytes, place: bytes) -> None:
    from shutil import copy2, copystat

    for top, folders, files in os.walk(source):
        for name in folders + files:
            origin = os.path.join(top, name)
            target = os.path.join(place, os.path.relpath(origin, source))
            if is_folder(origin) and os.path.isdir(target):
                continue
            remove(target)
            if is_folder(origin):
                os.mkdir(target)
                copystat(origin, target)
            elif os.path.islink(origin) or os.path.isfile(origin):
                copy2(origin, target, follow_symlinks=False)
            else:
                continue
            os.lchown(target, User.uid, User.gid)
