"""Where a project begins, and which variables it starts with. No user code has loaded yet."""

import io
import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.authoring.decoding import decoded
from fairtrial.core import secrets
from fairtrial.core.errors import UsageError
from fairtrial.core.languages import CONFIGS

if TYPE_CHECKING:
    from dotenv.parser import Binding

ENV_LIST = ".env.evals.json"
ENV_FILE_LIMIT = 2**20


def find_root(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if (folder / "evals").is_dir() or any((folder / name).is_file() for name in CONFIGS):
            return folder
    return None


def find_app_root(start: Path) -> Path:
    """An application needs no evals folder, so its manifest or its earlier runs mark the root too."""
    for folder in (start, *start.parents):
        if any((folder / mark).exists() for mark in (*CONFIGS, "pyproject.toml", ".fairtrial")):
            return folder
        # A Python application may have one for its web pages.
        manifest = folder / "package.json"
        if manifest.is_file() and re.search(rb'"fairtrial"\s*:\s*\{', manifest.read_bytes()):
            return folder
    return start


def config_of(root: Path) -> Path | None:
    found = [name for name in CONFIGS if (root / name).is_file()]
    if len(found) > 1:
        raise UsageError(f"{root} has both {found[0]} and {found[1]}. Keep one: either serves every language.")
    return root / found[0] if found else None


def load_env_files(root: Path, start: Path, named: Sequence[str]) -> None:
    """The shell's variables always win."""
    files = [start / name for name in named] or _listed_files(root, start)
    if files is None:
        found = (folder / name for folder in reversed(_up_to_workspace(root)) for name in (".env", ".env.local"))
        # A folder named .env is a virtual environment.
        files = [file for file in found if file.exists() and not file.is_dir()]
    # Loaded or not, these hold keys.
    secrets.env_files.update(file.resolve() for up in _up_to_workspace(root) for file in up.glob(".env*"))
    shell = set(os.environ)
    for file in files:
        _load(file, shell)


def _up_to_workspace(folder: Path) -> list[Path]:
    """Nearest first. With no git or workspace root above, only the folder itself is trusted."""
    chain = [folder, *folder.parents]
    for position, up in enumerate(chain):
        manifest = up / "pyproject.toml"
        is_uv = manifest.is_file() and re.search(rb"(?m)^\s*\[tool\.uv\.workspace\]", manifest.read_bytes())
        if is_uv or (up / ".git").exists() or (up / "pnpm-workspace.yaml").exists():
            return chain[: position + 1]
    return chain[:1]


def _listed_files(root: Path, start: Path) -> list[Path] | None:
    below_root = [up for up in (start, *start.parents) if up.is_relative_to(root)]
    listing = next((up / ENV_LIST for up in below_root + _up_to_workspace(root) if (up / ENV_LIST).is_file()), None)
    if listing is None:
        return None
    try:
        document = json.loads(_text(listing))
    except (json.JSONDecodeError, RecursionError) as error:
        raise UsageError(f"{listing}:{getattr(error, 'lineno', 1)}: this is not valid JSON: {error}.") from None
    names = document.get("envFiles") if isinstance(document, dict) else None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UsageError(f'{listing} must look like {{"envFiles": [".env"]}}.')
    files = [listing.parent / os.path.expanduser(name) for name in names]
    for file in files:
        if file.is_file() and file.stat().st_mode & 0o044:
            print(f"warning: others can read {file}. Run: chmod 600 {shlex.quote(str(file))}", file=sys.stderr)
    return files


def _text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(ENV_FILE_LIMIT + 1)
    except OSError as error:
        raise UsageError(f"The environment file {file} cannot be read: {error.strerror}.") from None
    if len(data) > ENV_FILE_LIMIT:
        raise UsageError(f"{file} is larger than 1 MiB, which no environment file is.")
    return decoded(data, file).replace("\r\n", "\n").replace("\r", "\n")


def bindings_in(file: Path) -> Iterator["Binding"]:
    from dotenv.parser import parse_stream

    return parse_stream(io.StringIO(_text(file)))


def _load(file: Path, shell: set[str]) -> None:
    from dotenv.variables import parse_variables

    secrets.env_files.add(file.resolve())
    for binding in bindings_in(file):
        name, value, written = binding.key, binding.value, binding.original.string
        line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if binding.error or (name and (value is None or "\0" in value or not re.fullmatch(r"[\w.-]+", name))):
            # The line is not quoted, since it may hold a key.
            raise UsageError(f"{file}:{line}: this line is not NAME=value, or has a quote that is never closed.")
        if name and value is not None:
            if not re.match(r"[^=]*=\s*'", written):
                value = "".join(part.resolve(os.environ) for part in parse_variables(value))
            secrets.remember_variable(name, value, shortest=8)
            if name not in shell:
                os.environb[name.encode()] = value.encode(errors="surrogateescape")
