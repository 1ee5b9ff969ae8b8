"""Finds a skill that one arm is given and another has already, in its repository. The two arms would be the same."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from fairtrial.planning.plan import Cell
from fairtrial.sandboxes.environment import FileSource, Git
from fairtrial.sandboxes.home import is_in_home


def skills_in_both_arms(cells: Sequence[Cell]) -> Iterator[tuple[Cell, str]]:
    """Of one evaluation's cells: each that should lack a skill, with the folder of its files that has it."""
    skills = {name: folder for cell in cells for name, folder in cell.environment.skills.items()}
    for cell in cells:
        environment, dialect = cell.environment, cell.agent.dialect
        if dialect is None or not cell.agent.is_live:
            continue
        in_home = dict.fromkeys(f"~/{each}" for each in (cell.agent.skills_folder, *dialect.project_skills))
        for name in sorted(skills.keys() - environment.skills.keys()):
            for folder in (*dialect.project_skills, *in_home):
                # A command that names the folder or the skill is most likely there to remove it.
                if any(
                    folder.removeprefix("~/").partition("/")[0] in command or name in command
                    for command in environment.setup
                ):
                    continue
                found = _content_at(f"{folder}/{name}/SKILL.md", environment.files)
                # Another text is an earlier version, which is a fair control.
                if found == (skills[name] / "SKILL.md").read_bytes():
                    yield cell, f"{folder}/{name}"


def _content_at(path: str, files: dict[str, FileSource]) -> bytes | None:
    for dest, source in reversed(files.items()):
        if is_in_home(path) == is_in_home(dest) and PurePosixPath(path).is_relative_to(dest):
            if (content := _read(source, PurePosixPath(path).relative_to(dest))) is not None:
                return content
    return None


def _read(source: FileSource, path: PurePosixPath) -> bytes | None:
    if isinstance(source, Path | Git) and _leads_to_evals(
        Path(source.url) if isinstance(source, Git) else source, path
    ):
        return None
    if isinstance(source, Path):
        return (source / path).read_bytes() if (source / path).is_file() else None
    if isinstance(source, Git):
        return _committed(source, path) if os.path.exists(f"{source.url}/.git") else None
    return source.encode() if isinstance(source, str) else source


def _leads_to_evals(top: Path, path: PurePosixPath) -> bool:
    """A link there keeps the skill in daily use, and leads nowhere in a sandbox."""
    return (top / path).resolve().is_relative_to(top.resolve() / "evals")


def _committed(source: Git, path: PurePosixPath) -> bytes | None:
    from fairtrial.core.histories import git

    question = os.fsencode(f"{source.ref}:{path}\n")
    head, _, content = git(f"{source.url}/.git", "cat-file", "--batch", "--follow-symlinks", stdin=question).partition(
        b"\n"
    )
    return content.removesuffix(b"\n") if b" blob " in head else None
