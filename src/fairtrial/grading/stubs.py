"""Tests that do nothing but fail. They check nothing, so filling one in cannot be an edit that makes it agree."""

import re
from collections import Counter

from fairtrial.core.runner_files import language_of
from fairtrial.grading.code_text import code_of, whole
from fairtrial.grading.task import Task

# These are matched where comments and strings are blank.
_STUBS = {
    "python": r"(?m)^([ \t]*)(?:async )?def (?P<title>test\w*)\([^()]*\)[^:\n]*:\s*"
    r"(?:(?:pytest|self)\.fail\(\s*\)|raise NotImplementedError(?:\(\s*\))?|assert False,?)"
    r"(?=\s*?(?:\Z|\n(?!\1[ \t])[ \t]*\S))",
    "javascript": r"\b(?:test|it)\((?P<title>\s+),\s*(?:async )?(?:\(\w*\)\s*=>|function ?\(\w*\))\s*"
    r"\{\s*(?:throw new Error|assert\.fail|expect\.fail)\(\s*\);?\s*\}",
    "go": r"\bfunc (?P<title>Test\w*)\(\w+ \*testing\.T\) *\{\s*(?:\w+\.(?:Fatal|Error|Fail)\w*|panic)\(\s*\);?\s*\}",
    "rust": r"\bfn (?P<title>\w+)\(\)\s*\{\s*(?:todo|unimplemented|panic)!\(\s*\);?\s*\}",
}


def stubs_to_fill(path: str, text: str, task: Task) -> set[str]:
    """The titles of those that the agent was told of, by their file or their name."""
    if language_of(path) not in _STUBS:
        return set()
    code = code_of(path, text)
    found = re.finditer(_STUBS[language_of(path)], code)
    titles = Counter(text[stub.start("title") : stub.end("title")].strip().strip("'\"`") for stub in found)
    # A real test of the same title, in another group, must not pass for the stub.
    own = [title for title, count in titles.items() if _count_declarations(title, text) == count]
    return {title for title in own if task.mentions(path) or task.names_test(title)}


def _count_declarations(title: str, text: str) -> int:
    return len(re.findall(rf"""\b(?:def |fn |func |(?:test|it)\(\s*["'`]){whole(title)}[("'`]""", text))
