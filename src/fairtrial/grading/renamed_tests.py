"""Carries a rename into the environment's test, at the places where the agent's version of that test has it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fairtrial.grading.code_text import code_of, prose_in, whole
from fairtrial.grading.renames import Rename

_WINDOWS = ((6, 6), (2, 2), (2, 0), (1, 1), (0, 0))
"""How many tokens before and after a name are compared. The agent may have changed more than the name."""
# What comes before a string that names a module, a member or a parameter.
_REFERS = re.compile(
    r"(\b(from|import)\s*|\b(import|require\w*|\w*[mM]ock|importActual|patch|object|spyOn|(get|set|has)attr"
    r"|toHaveProperty|import_module|importorskip|parametrize|usefixtures)\(\s*([\w.]+,\s*)?[\[(]?[\s,]*)$"
)
_TITLE = re.compile(r"(\b(describe|it|test|suite)(\.\w+)?|\.Run|\))\(\s*$")


class _Use(NamedTuple):
    start: int
    text: str
    """Either name, or one under the other, as in `plus as add`."""
    surroundings: list[tuple[str, ...]]
    """For each of the windows."""


def with_renames(path: str, ours: str, theirs: str, renames: list[Rename]) -> str:
    """Only the old name can change, and only to the new one. The titles of the tests stay."""
    for rename in renames:
        if rename.old in ours and rename.new in theirs:
            ours = _with_rename(path, ours, theirs, rename, renames)
    return ours


def _with_rename(path: str, ours: str, theirs: str, rename: Rename, renames: list[Rename]) -> str:
    choices: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for use in _uses(path, theirs, rename, renames):
        for surrounding in use.surroundings:
            choices[surrounding].append(use.text)
    uses = list(_uses(path, ours, rename, renames))
    counts = Counter(surrounding for use in uses for surrounding in use.surroundings)
    seen: Counter[tuple[str, ...]] = Counter()
    parts, end = [], 0
    for use in uses:
        surrounding = next((each for each in use.surroundings if each in choices), ())
        if surrounding and use.text != rename.new:
            chosen = choices[surrounding]
            if len(chosen) == counts[surrounding] and surrounding != use.surroundings[-1]:
                text = chosen[seen[surrounding]]
            else:
                text = rename.new if rename.new in chosen else use.text
            parts += [ours[end : use.start], text]
            end = use.start + len(use.text)
        seen.update(use.surroundings)
    return "".join([*parts, ours[end:]])


def _uses(path: str, text: str, rename: Rename, renames: list[Rename]) -> Iterator[_Use]:
    either = f"(?:{whole(rename.old)}|{whole(rename.new)})"
    # `go test` refuses an example that is named for nothing.
    example = rf"(?:(?<=Example)|(?<=_))(?:{re.escape(rename.old)}|{re.escape(rename.new)})(?=[_(])"
    pattern = rf"(?P<name>{either}(?:(?: as |: *){either})?|{example})|Example\w*?(?={example})|[\w$]+|[^\s,;'\"]"
    code = code_of(path, text)
    in_strings = set(_places_in_strings(path, text, code, either, rename.old))
    alike = {each.new: each.old for each in renames}
    tokens = list(re.finditer(pattern, text))
    words = [rename.old if token["name"] else alike.get(token[0], token[0]) for token in tokens]
    for index, token in enumerate(tokens):
        is_code = code[token.start()] != " "
        if token["name"] and (is_code or token.start() in in_strings):
            surroundings = [
                (str(is_code), f"{before} {after}", *words[max(index - before, 0) : index + after + 1])
                for before, after in _WINDOWS
            ]
            yield _Use(token.start(), token[0], surroundings)


def _places_in_strings(path: str, text: str, code: str, either: str, old: str) -> Iterator[int]:
    """Where a string means the renamed thing. A bare word, such as "add", may be what the code must go on giving."""
    declaration = re.search(r"(?m)^(func|var|const|type)\b", code)
    end_of_imports = declaration.start() if declaration and path.endswith(".go") else 0
    is_no_word = re.search(r"_|[a-z][A-Z]", old)
    for prose in prose_in(path, text):
        uses = list(re.finditer(either, prose[0])) if prose[0][0] in "\"'`" else []
        before = code[max(prose.start() - 200, 0) : prose.start()]
        if not uses or (_TITLE.search(before) and not path.endswith(".py")):
            continue
        is_reference = prose.start() < end_of_imports or _REFERS.search(before)
        has_code = (prose[0][0] == "`" and not path.endswith(".go")) or before.endswith("f") or path.endswith(".rs")
        for use in uses:
            start = prose.start() + use.start()
            is_in_braces = prose[0].rfind("{", 0, use.start()) > prose[0].rfind("}", 0, use.start())
            is_written_as_code = text.endswith("--", 0, start) or text.startswith(("(", "="), start + len(use[0]))
            if is_reference or (has_code and is_in_braces) or is_written_as_code or is_no_word:
                yield start
