"""What the agent was told. It decides whether something that is missing was the agent's to make."""

import posixpath
import re
from dataclasses import dataclass

_ASKS_FOR_TESTS = re.compile(
    r"(?i)\b(writ(e|ing)|add|create|implement|extend|with|needs?)\s+((?!(so|run|make|until)\b)[\w-]+,?\s+){0,4}?"
    r"\S*(?<![a-z])((doc|unit)?test|specs?\b)(?!\S*\s+(pass|fail|still))|\b(cover|test) (the|its?|every|each|all)\b"
)
_SAYS_NOTHING = {"test", "tests", "spec", "and", "or", "not"}


@dataclass(frozen=True)
class Task:
    text: str
    """The prompts and the rules."""

    def mentions(self, name: str) -> bool:
        """A program, a module, or a path by its last part."""
        return names(self.text, posixpath.basename(name))

    @property
    def sentences(self) -> list[str]:
        """A line that goes on in lower case was only wrapped."""
        text = re.sub(r"(?<=[\w,`)])[ \t]*\n[ \t]*(?=[a-z`])", " ", self.text)
        return [each.strip() for each in re.split(r"[.;!?](?:\s|$)|\n", text) if each.strip()]

    @property
    def asks_for_tests(self) -> bool:
        return _ASKS_FOR_TESTS.search(self.text) is not None

    def names_test(self, name: str) -> bool:
        """As a test, so `add` takes more than "Fix add"."""
        return self.mentions(name) and (self.asks_for_tests or "test" in name.lower())

    def asks_for(self, selector: str) -> bool:
        """A path, a name or a filter. "Write tests for retry" asks for `test_retry.py` and `^TestRetry`."""
        name = posixpath.basename(selector.rpartition("::")[2].rstrip("./"))
        words = _words(re.sub(r"\.(py|go|rs|[cm]?[jt]sx?)$", "", name)) - _SAYS_NOTHING
        return self.asks_for_tests and bool(words) and words <= _words(self.text)


def _words(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)}


def names(text: str, word: str) -> bool:
    return bool(word) and re.search(rf"(?i)(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None
