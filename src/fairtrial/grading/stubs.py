"""Tests that do nothing but fail. They check nothing, so filling one in cannot be an edit that makes it agree."""

import re
from collections import Counter
from functools import lru_cache

from fairtrial.core.runner_files import language_of
from fairtrial.grading.code_text import code_of
from fairtrial.grading.task import Task

# These are matched where comments and strings are blank.
_STUBS = {
    "python": r"(?m)^([ \t]*)(?:async )?def (?P<title>test\w*)\([^()]*\)[^:\n]*:\s*"
    r"(?:(?:pytest|self)\.fail\(\s*\)|raise NotImplementedError(?:\(\s*\))?|assert False,?)"
    r"(?=\s*?(?:\Z|\n(?!\1[ \t])[ \t]*\S))",
    "javascript": r"\b(?:test|it)(?P<todo>\.todo)?\((?P<title>\s+)(?(todo)\)|,\s*"
    r"(?:async )?(?:\(\w*\)\s*=>|function ?\(\w*\))\s*"
    r"\{\s*(?:throw new Error|assert\.fail|expect\.fail)\(\s*\);?\s*\})",
    "go": r"\bfunc (?P<title>Test\w*)\(\w+ \*testing\.T\) *\{\s*(?:\w+\.(?:Fatal|Error|Fail)\w*|panic)\(\s*\);?\s*\}",
    "rust": r"\bfn (?P<title>\w+)\(\)\s*\{\s*(?:todo|unimplemented|panic)!\(\s*\);?\s*\}",
}
_DECLARATION = re.compile(r"""\b(?:(?:def|fn|func) (\w+)\(|(?:test|it)(?:\.todo)?\(\s*(["'`])(.*?)\2)""")


@lru_cache(maxsize=8)
def stubs_to_fill(path: str, text: str, task: Task) -> frozenset[str]:
    """The titles of those that the agent was told of, by their file or their name."""
    if language_of(path) not in _STUBS:
        return frozenset()
    code = code_of(path, text)
    found = re.finditer(_STUBS[language_of(path)], code)
    titles = Counter(text[stub.start("title") : stub.end("title")].strip().strip("'\"`") for stub in found)
    # A real test of the same title, in another group, must not pass for the stub.
    declared = Counter(each[1] or each[3] for each in _DECLARATION.finditer(text))
    own = [title for title, count in titles.items() if declared[title] == count]
    return frozenset(title for title in own if task.mentions(path) or task.names_test(title))
