"""Whether a test, up to some line, rests on nothing but its own text and its language."""

import builtins
import keyword
import re
from collections.abc import Iterator

from fairtrial.core.runner_files import language_of

GO_PACKAGES = (
    "bufio|bytes|cmp|context|errors|filepath|fmt|io|json|maps|math|os|rand|reflect|regexp|slices|sort|strconv|strings"
    "|sync|testing|time|utf8"
)
RUST_TYPES = "HashMap|HashSet|BTreeMap|BTreeSet|VecDeque|Rc|Arc|RefCell|Mutex|Duration|Instant|Path|PathBuf|File"
_STANDARD = {
    "python": "|".join([*keyword.kwlist, *dir(builtins), "self|cls|__file__"]),
    "javascript": "const|let|var|function|async|await|return|if|else|for|of|in|new|throw|typeof|true|false|null"
    "|undefined|test|it|describe|expect|JSON|Math|Object|Array|String|Number|Date|Map|Set|RegExp|Error|URL|__dirname|import",
    "go": "package|func|var|const|type|struct|map|range|for|if|else|return|defer|nil|true|false|_|len|make|append|any"
    f"|error|string|bool|byte|rune|u?int\\d*|float\\d+|{GO_PACKAGES}",
    "rust": "fn|let|mut|for|in|if|else|match|return|as|true|false|test|std|fs|vec|format|assert(_eq|_ne)?|include_str"
    f"|[iu](\\d+|size)|f32|f64|bool|char|str|String|Vec|Option|Some|None|Ok|Err|{RUST_TYPES}",
}
_PLAIN_MODULE = re.compile(
    r"""(?:from|import) (?:json|re|math|datetime|collections|itertools|functools|decimal|string|textwrap|random"""
    r"""|csv|os|pathlib|unittest|pytest)\b(?! from)"""
    r"""|["'](?:node:)?(?:test|assert|fs|path|url|vitest|@jest/globals)["'/]"""
)
_IMPORT = re.compile(
    r"(?m)^[ \t]*(?:(?:from \S+ )?import\s*\([^)]*\)|import\s*\{[^}]*\}.*|(?:from|import|use|package) .*"
    r"|(?:const|let|var) [^=]*= *require\(.*)"
)
_STRING_OR_COMMENT = re.compile(r"""(?<![\w])"(?:\\.|[^"\\\n])*"|(?<![\w&<])'(?:\\.|[^'\\\n])*'|(?:^|\s)(?:#|//) .*""")
_DEFINITION = re.compile(
    r"(?m)^(?=[ \t]*(?:(?:async )?(?:def|fn|func|function|class) |(?:test|it|describe|before\w*)\b[.(])|[^\s})\]])"
)
_TEST = re.compile(r"\s*(?:(?:async )?def test|func Test|(?:test|it)\b)")
_BINDING = re.compile(
    r"\b(?:def|class|fn|func|function|type|as|let(?: mut)?|var|const) (\w+)|\bfor ([\w, ]+) in\b"
    r"|([\w, ]+?) *:=|(\w+) \*testing\."
)
_ASSIGNMENT = re.compile(r"([\w, ]+?) *=(?!=)")
_PARAMETERS = re.compile(r"\bdef \w+\(([^)]*)")
_STAR_IMPORT = re.compile(r"(?m)^\s*from \S+ import \*")
# These reach code by a name in a string, or start a program.
_INDIRECT = re.compile(
    r"\b(patch|mock|importorskip|getfixturevalue|__import__|eval|global|exec\w*|globals|system|popen|spawn\w*|Command)\b"
    r"|\bimport\("
)
_OUTSIDE = re.compile(r"\b(open|input|os|fs|Path|pathlib|File|\w+Sync|readFile|include_str)\b")


def is_self_contained(path: str, text: str, line: int, *, may_read_files: bool = False) -> bool:
    """An unknown name is taken for the project's, so a doubt gives False."""
    standard = _STANDARD.get(language_of(path))
    lines = text.split("\n")
    # After a star import, even `sum` may be the project's.
    if standard is None or not 0 < line <= len(lines) or _STAR_IMPORT.search(text):
        return False
    if may_read_files and not path.endswith((".go", ".rs")) and not _IMPORT.match(lines[line - 1]):
        # The stack has shown that the project was not running, and a call's arguments are read before it starts.
        indent = re.match(r"\s*", lines[line - 1])
        lines[line - 1] = f"{indent[0] if indent else ''}0"
    ran = _may_have_run(path, "\n".join(lines[:line]), "\n".join(lines[line:]))
    code = _STRING_OR_COMMENT.sub(" ", _IMPORT.sub("", ran))
    if _IMPORT.match(lines[line - 1]) or _INDIRECT.search(code) or (_OUTSIDE.search(code) and not may_read_files):
        return False
    own = set(re.findall(r"\w+", " ".join(" ".join(groups) for groups in _BINDING.findall(code))))
    # Elsewhere, an assignment may be to a variable of the project's. In Python, a parameter may be its fixture.
    if path.endswith(".py"):
        own.update(re.findall(r"\w+", " ".join(_ASSIGNMENT.findall(code))))
        own.difference_update(re.findall(r"\w+", " ".join(_PARAMETERS.findall(code))))
    for statement in _import_statements(text):
        if _PLAIN_MODULE.search(statement):
            own.update(re.findall(r"\w+", statement))
        else:
            own.difference_update(re.findall(r"\w+", statement))
    used = set(re.findall(r"(?<![\w$])(?<!::)(?<![^.]\.)[A-Za-z_$][\w$]*", code))
    return all(re.fullmatch(standard, word) for word in used - own)


def _import_statements(text: str) -> Iterator[str]:
    for statement in _IMPORT.findall(text):
        if re.fullmatch(r"\s*import [\w., ]+", statement):
            yield from statement.replace(",", ";import").split(";")
        else:
            yield statement


def _may_have_run(path: str, before: str, after: str) -> str:
    """The code up to the line, and the helpers and set-up anywhere in the file, but no other test."""
    *earlier, current = _DEFINITION.split(before)
    blocks = earlier
    # A statement at the top of the file runs before all that follows it.
    if _TEST.match(current) or re.match(r"\s|(async )?(def|fn|func|function) ", current):
        blocks += _DEFINITION.split(after)[1:]
    shared = []
    for previous, block in zip(["", *blocks], blocks, strict=False):
        is_rust_test = path.endswith(".rs") and "#[test]" in previous[-12:] + block[:12]
        if not (_TEST.match(block) or is_rust_test):
            shared.append(block)
    return "\n".join([*shared, current])
