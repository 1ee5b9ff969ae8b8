"""The user's cache folder: installed agents, built environments, and the folders of running sandboxes."""

import asyncio
import atexit
import os
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path

from fairtrial.core.locks import try_lock
from fairtrial.core.trees import remove_tree


def cache_folder() -> Path:
    if chosen := os.environ.get("FAIRTRIAL_CACHE_DIR"):
        return Path(chosen).resolve()
    import platformdirs

    return Path(platformdirs.user_cache_dir("fairtrial")).resolve()


def section(name: str) -> Path:
    folder = cache_folder() / name
    # Set-up commands may write a private token into what they build.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


@cache
def scratch() -> Path:
    """This process's own folder. Its lock tells other runs that the owner is alive."""
    sweep()
    while True:
        folder = section("scratch") / f"{os.getpid()}-{os.urandom(4).hex()}"
        folder.mkdir()
        # Another run's sweep may take a folder that is not locked yet.
        if try_lock(folder) is not None and folder.exists():
            atexit.register(remove_tree, folder)
            return folder


def new_scratch() -> Path:
    folder = scratch() / os.urandom(6).hex()
    folder.mkdir()
    return folder


def is_alive(owner: Path) -> bool:
    lock = try_lock(owner)
    if lock is not None:
        os.close(lock)
    return lock is None and owner.exists()


def sweep() -> None:
    """Remove what killed runs left."""
    for owner in section("scratch").iterdir():
        if (lock := try_lock(owner)) is not None:
            remove_tree(owner)
            os.close(lock)


async def made_once(target: Path, make: Callable[[Path], Awaitable[None]]) -> Path:
    """Fill a folder once across all processes. It gets its name only when it is whole."""
    if target.exists():
        return target
    guard = section("locks") / f"{target.parent.name}-{target.name}"
    guard.touch()
    while (lock := try_lock(guard)) is None:
        await asyncio.sleep(0.05)
    draft = new_scratch()
    try:
        if not target.exists():
            await make(draft)
            draft.rename(target)
    finally:
        os.close(lock)
        remove_tree(draft)
    return target


def discard(folder: Path) -> None:
    """In one step, so that half of it never passes for the whole."""
    remove_tree(folder.rename(new_scratch() / "old"))
