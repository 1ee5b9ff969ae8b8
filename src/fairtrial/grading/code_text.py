"""Tells code from its comments and strings, and finds the names that it defines, as far as its text says."""

import re
from collections.abc import Iterable, Iterator

from fairtrial.core.runner_files import language_of

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_PROSE = {
    "python": rf"""#[^\n]*|"{{3}}(?:\\.|[^\\])*?"{{3}}|'{{3}}(?:\\.|[^\\])*?'{{3}}|{_QUOTED}""",
    "javascript": rf"{_COMMENT}|`(?:\\.|[^`\\])*`|{_QUOTED}",
    "go": rf"{_COMMENT}|`[^`]*`|{_QUOTED}",
    "rust": rf"""{_COMMENT}|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""",
}
LANGUAGES = frozenset(_PROSE)
_DEFINITIONS = (
    r"\b(?:def|class|fn|func|function\*?|struct|enum|trait|type|interface|const|let|var|static|mod|macro_rules!) +NAME",
    # A method in Go, and one in JavaScript.
    r"\bfunc *\([^()]*\) *NAME",
    r"(?:^|[{},]|async|[gs]et) *NAME *\([^()]*\)(?::[^{};\n]*)? *\{",
    # A variable, a field, a parameter or a variant.
    r"NAME *(?:\??:(?!:)|=(?!=))",
    r"\bdef \w+\([^()]*NAME",
    r"^[ \t]+NAME(?:,?$| +[\w*\[][\w.*\[\]]* *$)",
)


def as_text(content: bytes | None) -> str:
    return (content or b"").decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def prose_in(path: str, text: str) -> Iterator[re.Match[str]]:
    """Each comment and string."""
    return re.finditer(_PROSE[language_of(path)], text, re.DOTALL)


def code_of(path: str, text: str) -> str:
    """With spaces for its comments and strings, so that all else keeps its place."""
    return re.sub(_PROSE[language_of(path)], lambda prose: blank(prose[0]), text, flags=re.DOTALL)


def blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def whole(name: str) -> str:
    """The pattern for a name that is no part of a longer one."""
    return rf"(?<![\w$]){re.escape(name)}(?![\w$])"


def count_definitions(name: str, code: str) -> int:
    if name not in code:
        return 0
    return len(re.findall("|".join(_DEFINITIONS).replace("NAME", whole(name)), code, re.MULTILINE))


def end_of_block(code: str, start: int) -> int:
    """Just past the brace that closes the first one after `start`."""
    return _end_of_pair(code, start, "{}")


def end_of_call(code: str, start: int) -> int:
    return _end_of_pair(code, start, "()")


def _end_of_pair(code: str, start: int, pair: str) -> int:
    depth = 0
    for bracket in re.compile(f"[{pair}]").finditer(code, start):
        depth += 1 if bracket[0] == pair[0] else -1
        if depth == 0:
            return bracket.end()
    return len(code)


def cut(text: str, parts: Iterable[tuple[int, int, str]]) -> str:
    """Each part, by its start and end, gives way to a filler and then blanks, so that all else stays on its line."""
    kept, place = [], 0
    for start, end, filler in parts:
        if start >= place:
            kept += [text[place:start], filler, blank(text[start + len(filler) : end])]
            place = end
    return "".join([*kept, text[place:]])
