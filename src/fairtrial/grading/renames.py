"""A rename that the task asks for and the agent has made, carried into the environment's own tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

from fairtrial.grading.code_text import code_of, count_definitions, prose_in, whole
from fairtrial.grading.task import Task

_WORD = re.compile(r"[\w$]+(?:-\w+)*")
_LAST_NAME = r"\S+( (everywhere|throughout|in|and|across)\b|,|$)"
_ASKS = re.compile(
    r"(?i)\b(renam(e[sd]?|ing)|(be|is now) (called|named)|(the|its|new) name|(call|name) it)\b"
    rf"|(\bbecomes?|([\w`]|\(\)) ?(->|=>|→)) ?{_LAST_NAME}"
    rf"|\b(chang|mov|replac|switch)\w+ (the )?((?!to |so )\S+ ){{1,3}}(to|into|with|by) {_LAST_NAME}"
)
_NEW_COMES_FIRST = re.compile(r"(?i)\b(instead of|in place of)\b")
# What comes before a string that names a module or one of its members.
_REFERS = re.compile(
    r"(\b(from|import)\s*|\b(import|require\w*|\w*[mM]ock|importActual|patch|object|spyOn|[gs]etattr|import_module"
    r"|importorskip)\(\s*([\w.]+,\s*)?)$"
)


@dataclass(frozen=True)
class Rename:
    old: str
    new: str


def may_ask_for_renames(task: Task) -> bool:
    return any(map(_ASKS.search, task.sentences))


def renames_made(task: Task, before: dict[str, str], after: dict[str, str]) -> list[Rename]:
    """`before` and `after` hold the project's changed sources by path.

    A prompt alone proves nothing, since it has many words. The project must have lost a definition of the one name,
    and gained one of the other.
    """
    old_code, new_code = ("\n".join(code_of(*source) for source in each.items()) for each in (before, after))
    old_modules, new_modules = (set(_WORD.findall(" ".join(each))) for each in (before, after))

    @cache
    def gain(name: str) -> int:
        modules = (name in new_modules) - (name in old_modules)
        return modules + count_definitions(name, new_code) - count_definitions(name, old_code)

    renames = []
    for request in _requests(task):
        words = [word for word in dict.fromkeys(_WORD.findall(request)) if gain(word)]
        if _NEW_COMES_FIRST.search(request):
            words.reverse()
        groups = [list(group) for _, group in groupby(words, key=lambda word: gain(word) > 0)]
        for lost, gained in pairwise(groups):
            if gain(lost[0]) < 0:
                # By their order, so that the agent cannot cross two renames.
                renames += [Rename(old, new) for old, new in zip(lost[-len(gained) :], gained, strict=False)]
    return renames


def _requests(task: Task) -> Iterator[str]:
    """Each sentence that asks for a rename, and each item of a list that it introduces."""
    is_in_list = False
    for sentence in task.sentences:
        is_in_list = is_in_list and re.match(r"[-*|`]|\d+\b|\S+ to \S+$", sentence) is not None
        if is_in_list or _ASKS.search(sentence):
            yield sentence
            is_in_list = is_in_list or sentence.endswith(":")


def with_renames(path: str, ours: str, theirs: str, renames: list[Rename]) -> str:
    """Our test, renamed as far as the agent's version of it is. Its titles and the text that it expects stay."""
    places = [place for rename in renames for place in _places(path, ours, theirs, rename)]
    for start, rename in sorted(dict(places).items(), reverse=True):
        ours = ours[:start] + rename.new + ours[start + len(rename.old) :]
    return ours


def _places(path: str, ours: str, theirs: str, rename: Rename) -> Iterator[tuple[int, Rename]]:
    renamed = {_owner(theirs, start) for start in _uses(path, theirs, rename.new)}
    if not renamed:
        return
    # Something else may have the old name too, as `seen.add` has.
    kept = {_owner(theirs, start) for start in _uses(path, theirs, rename.old)} - renamed
    untouched = set(map(str.strip, theirs.split("\n")))
    is_alias = re.search(rf"{whole(rename.new)}( as |: *){whole(rename.old)}", theirs)
    for start in _uses(path, ours, rename.old):
        line = ours[ours.rfind("\n", 0, start) + 1 :].partition("\n")[0].strip()
        if is_alias or (line not in untouched and _owner(ours, start) not in kept):
            yield start, rename


def _owner(text: str, start: int) -> str:
    """`calc.`, of `calc.add`."""
    found = re.search(r"[\w$]*(\.|::)$", text[max(start - 80, 0) : start])
    return found[0] if found else ""


def _uses(path: str, text: str, name: str) -> Iterator[int]:
    """Where the code has the name, or a string refers to it."""
    pattern, code = re.compile(whole(name)), code_of(path, text)
    yield from (use.start() for use in pattern.finditer(code))
    if path.endswith(".go"):
        # `go test` refuses an example that is named for nothing.
        examples = re.finditer(rf"(?m)^func Example(?:\w+_)?({re.escape(name)})[_(]", code)
        yield from (example.start(1) for example in examples)
    for prose in prose_in(path, text):
        if name not in prose[0] or prose[0][0] not in "\"'`":
            continue
        before = code[max(prose.start() - 200, 0) : prose.start()]
        is_import = path.endswith(".go") and not re.search(r"(?m)^(func|var|const|type)\b", code[: prose.start()])
        has_code = (prose[0][0] == "`" and not path.endswith(".go")) or before.endswith("f")
        for use in pattern.finditer(prose[0]):
            is_in_braces = prose[0].rfind("{", 0, use.start()) > prose[0].rfind("}", 0, use.start())
            if is_import or _REFERS.search(before) or (has_code and is_in_braces):
                yield prose.start() + use.start()
