"""What the agent was told. It decides whether something that is missing was the agent's to make."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property

_ASKS_FOR_TESTS = re.compile(
    r"(?i)\b(writ(e|ing)|add|create|implement|extend|with|needs?)\s+((?!(so|run|make|until)\b)[\w-]+,?\s+){0,4}?"
    r"\S*(?<![a-z])((doc|unit)?test|specs?\b)(?!\S*\s+(pass|fail|still))|\b(cover|test) (the|its?|every|each|all)\b"
    r"|\b(increas|improv|rais|boost|bring|get|reach|add)\w*\s[^.\n]{0,40}?\bcoverage\b|\btest coverage\b|\buntested\b"
    r"|\b(missing|lacks?|(has|have|are) no)( \w+)? tests\b|\bregression tests?\b(?!\s+(pass|fail|still))"
)
# An order whose object is tests, which "Add a test mode" and "Write code that passes the tests" are not.
_DEMANDS_TESTS = re.compile(
    r"(?i)(^\W*|, |\b(and|then|also|please) )((write|add|create) "
    r"((an?|one|two|some|more|new|the missing|missing|unit|regression|integration|pytest|vitest|jest"
    r"|thorough|comprehensive|parametri[sz]ed|\w+-(driven|based|case|path)|end-to-end) )*"
    r"test(s| cases?| suite)?($|[,:]| (for|that|which|of|covering|until|so|named|called|and|too)\b"
    r"| (to|in) (\S*(test|spec)|cover|check|verify|prove|show|ensure|make sure|catch|prevent|bring|raise|reach))"
    r"|(increase|improve|raise|bring) (the )?test coverage\b)"
)
_HEDGE = re.compile(
    r"(?i)\b((?<!es )not|don.t|never|no need|avoid|if|when|whenever|where|unless|or|may|might|can|could|optional\w*"
    r"|feel free|as (needed|necessary|appropriate)|later|will|I|we)\b"
)
_FORBIDS = re.compile(r"(?i)\b(do not|don.t|never|no need|need not|without|(must|should|may) ?n.t)\b")
_IS_CONDITIONAL = re.compile(
    r"(?i)\b(if|when|whenever|unless|any(?! more)|later|next|someday|eventually|optional\w*)\b"
)
_CLAUSES = re.compile(r",? but |(?:,|,? and) (?=leave|keep|do not|don.t|never|without)| (?=without )")
_SAYS_NOTHING = {"test", "tests", "spec", "and", "or", "not"}


@dataclass(frozen=True)
class Task:
    text: str
    """The prompts and the rules."""
    prompts: str = ""
    """The prompts alone."""

    def mentions(self, name: str) -> bool:
        """A program, a module, or a path by its last part."""
        return names(self.text, posixpath.basename(name))

    @property
    def sentences(self) -> list[str]:
        """A line that goes on in lower case was only wrapped."""
        text = re.sub(r"(?<=[\w,`)])[ \t]*\n[ \t]*(?=[a-z`])", " ", self.text)
        return [each.strip() for each in re.split(r"[.;!?](?:\s|$)|\n", text) if each.strip()]

    @cached_property
    def orders(self) -> list[str]:
        """The clauses of the prompts that hold now. Rules say how to work, and a block of code says what is."""
        sentences = [each for each in self._prose.sentences if not _IS_CONDITIONAL.search(each)]
        return [clause for sentence in sentences for clause in clauses(sentence) if not forbids(clause)]

    @property
    def _prose(self) -> "Task":
        return Task(re.sub(r"(?s)```.*?```", "", self.prompts))

    @property
    def asks_for_tests(self) -> bool:
        return _ASKS_FOR_TESTS.search(self.text) is not None

    @property
    def demands_tests(self) -> bool:
        """Beyond doubt, since work without a test fails for it. Rules say how to write tests more often than to."""
        if _HEDGE.search(" ".join(re.findall(r"(?m)^.*:[ \t]*$", self.prompts))):
            # A list follows, of what may be forbidden.
            return False
        return any(_DEMANDS_TESTS.search(each) and not _HEDGE.search(each) for each in self._prose.sentences)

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


def clauses(sentence: str) -> list[str]:
    """Split where an order gives way to a limit on it."""
    return _CLAUSES.split(sentence)


def forbids(clause: str) -> bool:
    return _FORBIDS.search(clause) is not None


def names(text: str, word: str) -> bool:
    return bool(word) and re.search(rf"(?i)(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None
