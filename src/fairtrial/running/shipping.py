"""The copy of a project that a worker gets."""

import io
import os
import tarfile
from pathlib import Path

from fairtrial.core import secrets
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import NODE_SUFFIXES
from fairtrial.core.trees import remove_tree
from fairtrial.frontends.base import sources as loaded
from fairtrial.planning.plan import Plan
from fairtrial.sandboxes.environment import Git

PROJECT_LIMIT = 512 * 2**20
_NEVER = (".fairtrial", "__pycache__")


def packed(plan: Plan) -> bytes:
    """No environment file, record or virtual environment. Git history only if an environment checks it out."""
    sources = (source for cell in plan.cells for source in cell.environment.files.values())
    needs_history = any(isinstance(source, Git) and source.url == str(plan.root) for source in sources)
    unused = () if any(path.endswith(NODE_SUFFIXES) for path in loaded) else ("node_modules",)
    size = 0

    def kept(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal size
        path = plan.root / member.name
        is_keys = secrets.is_env_file(path.name) or path.resolve() in secrets.env_files
        is_tooling = path.parent == plan.root and (path.name in unused or path.name.endswith("_cache"))
        is_history = path == plan.root / ".git" and not needs_history
        if is_keys or is_tooling or is_history or path.name in _NEVER or os.path.exists(path / "pyvenv.cfg"):
            return None
        size += member.size
        if size > PROJECT_LIMIT:
            raise UsageError(f"The project is larger than {PROJECT_LIMIT >> 20} MiB, too much to send to each worker.")
        return member if member.isfile() or member.isdir() or member.issym() or member.islnk() else None

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
        tar.add(plan.root, ".", filter=kept)
    return archive.getvalue()


def unpack(archive: bytes, folder: Path) -> None:
    """In the place of all that the folder holds."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            remove_tree(path)
        else:
            path.unlink()
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="tar")
