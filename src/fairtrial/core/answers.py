"""The files of the host that would give an agent the answers."""

from pathlib import Path

_noted: set[str] = set()


def note_cases_file(file: Path) -> None:
    """A file of cases holds what is expected of each."""
    _noted.add(str(file.resolve()))


def note_hidden(path: Path) -> None:
    """A file or folder that grades the agent's work. It may raise InfraError, if the agent could read it."""
    _noted.add(str(path.resolve()))


def is_noted(path: str) -> bool:
    return path in _noted
