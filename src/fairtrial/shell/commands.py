"""A command of a shell line, and its words."""

import fnmatch
import glob
import re

import msgspec

_SAME_PROGRAM = {"py.test": "pytest", "nodejs": "node", "python3": "python", "pip3": "pip"}
_VERSIONED = re.compile(r"(python|pip)[23](\.\d+t?)?")


class Word(msgspec.Struct, frozen=True):
    text: str
    """Without its quotes. What only the running shell knows stays as it was written, such as `$HOME`."""
    shape: str | None = None
    """For a word with such parts, a glob of all that it may become."""

    def may_be(self, text: str) -> bool:
        return self.shape is not None and fnmatch.fnmatchcase(text, self.shape)

    def __add__(self, other: "Word") -> "Word":
        if self.shape is None and other.shape is None:
            return Word(self.text + other.text)
        shapes = [word.shape or glob.escape(word.text) for word in (self, other)]
        return Word(self.text + other.text, "".join(shapes))


ANY_WORD = Word("…", "*")


class Command(msgspec.Struct):
    name: Word
    arguments: list[Word] = []
    """Its own. Those of `sudo -n rm x` are just `-n`."""
    inner: list["Command"] = []
    """What it runs in turn."""
    settings: list[str] = []
    """Its assignments and redirections, such as `CI=1` and `>out.txt`."""
    is_unread: bool = False
    """Its name is a piece of the line that could not be parsed."""

    @property
    def program(self) -> str:
        return family(self.name.text.rpartition("/")[2])

    @property
    def is_computed(self) -> bool:
        """`$VENV/bin/pytest` is pytest, wherever it is."""
        return self.name.shape is not None and any(mark in self.name.shape.rpartition("/")[2] for mark in "*?[")

    def all(self) -> list["Command"]:
        """Itself, and all that it runs."""
        return [self, *flattened(self.inner)]


def flattened(commands: list[Command]) -> list[Command]:
    return [each for command in commands for each in command.all()]


def usual_name(name: str) -> str:
    return _SAME_PROGRAM.get(name, name)


def family(name: str) -> str:
    """`python3.12` is a `python`."""
    if versioned := _VERSIONED.fullmatch(name):
        return versioned[1]
    return usual_name(name)
