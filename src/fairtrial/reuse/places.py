"""Which places outside the project may hold its inputs."""

import os
import re
import stat
import sys
from pathlib import Path

from fairtrial.core.callers import OURS, STDLIB, is_installed
from fairtrial.sandboxes.cache import cache_folder

OF_THE_SYSTEM = ("/etc/", "/usr/", "/bin/", "/lib", "/var/run/", "/var/log/", "/run/", "/private/etc/", "/System/")
NO_FILES = ("/proc/", "/sys/", "/dev/")
_KEYS_AND_CACHES = re.compile(
    r"/(\.cache|Library/Caches|\.aws|\.ssh|\.gnupg|\.kube|\.docker|\.config/gcloud|\.config/gh)/"
    r"|/(\.netrc|\.pgpass|\.npmrc|\.pypirc|\.git-credentials)/?$"
)
_OF_EVERY_HOME = (".config", ".local/share", "Desktop", "Documents", "Downloads", "Library", "Pictures")


def is_key_or_cache(path: str) -> bool:
    return _KEYS_AND_CACHES.search(path) is not None


def is_beside(path: str, root: Path) -> bool:
    """In the folder that holds the project, as in one repository with it, and not hidden there."""
    start = f"{root.parent}/"
    return len(root.parts) > 2 and path.startswith(start) and "/." not in path[len(start) - 1 :]


def is_in_projects_cache(path: str, root: Path) -> bool:
    """A snapshot leaves it out, though an application may keep its index there."""
    return path.startswith(f"{root}/.cache/") and root != Path.home()


def may_be_an_input(path: str, root: Path) -> bool:
    """Not a folder that holds far more than one application's files, such as the home."""
    import tempfile

    start, home = f"{path.rstrip('/')}/", Path.home()
    if is_in_projects_cache(start, root):
        return True
    wide = (root, OURS, cache_folder(), tempfile.gettempdir(), sys.prefix, *(home / name for name in _OF_EVERY_HOME))
    if any(f"{each}/".startswith(start) for each in wide) or is_installed(start) or is_key_or_cache(start):
        return False
    if start.startswith((f"{root}/", OURS, STDLIB, f"{sys.prefix}/", f"{cache_folder()}/", *NO_FILES)):
        return False
    return os.path.isdir(os.path.dirname(path)) and (is_beside(path, root) or not start.startswith(OF_THE_SYSTEM))


def is_signal(path: str, facts: os.stat_result) -> bool:
    """An empty file among the temporary ones is a lock, or tells a waiting process to go on."""
    import tempfile

    return stat.S_ISREG(facts.st_mode) and not facts.st_size and path.startswith(f"{tempfile.gettempdir()}/")


def may_be_a_log(path: str) -> bool:
    """Outside the project, such a file is taken for one if it only grows."""
    return Path(path).suffix in ("", ".txt", ".log", ".out", ".jsonl")
