"""What the agent was told. It decides whether something that is missing was the agent's to make."""

import posixpath
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    text: str
    """The prompts and the rules."""

    def mentions(self, name: str) -> bool:
        """A program, a module, or a path by its last part."""
        return names(self.text, posixpath.basename(name))


def names(text: str, word: str) -> bool:
    return bool(word) and re.search(rf"(?i)(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None
