"""Which renames the task asks for and the agent has made."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise

from fairtrial.grading.code_text import code_of, count_definitions, whole
from fairtrial.grading.task import Task, clauses, forbids

_WORD = re.compile(r"[\w$]+(?:-\w+)*")
_LAST_NAME = r"\S+( (everywhere|throughout|in|and|across)\b|,|$)"
_ASKS = re.compile(
    r"(?i)\b(renam(e[sd]?|ing)|(be|is now) (called|named)|(the|its|new|better|clearer) name|(call|name) it)\b"
    rf"|(\bbecomes?|\bshould be|([\w`]|\(\)) ?(->|=>|→)) ?{_LAST_NAME}"
    rf"|\b(chang|mov|replac|switch)\w+ (the )?((?!to |so )\S+ ){{1,3}}(to|into|with|by) {_LAST_NAME}"
)
_NEW_COMES_FIRST = re.compile(r"(?i)\b(instead of|in place of)\b")
_KEEPS_OLD_NAME = (
    r"(?i)\b((an|as|deprecated) alias|a shim|backwards?[ -]compatib\w+|deprecat(e|ed wrapper|ion ?warning))\b"
    r"|\b(old name|OLD)\W* (\w+ )?(still|keeps?|continues? to) work"
    r"|\bexisting (callers|users|imports)\b.*\bwork"
    r"|\bkeep \W?(the old name|OLD)\W* (as|work|avail|around)"
)
_DROPS = re.compile(r"(?i)\b(no|remove|drop|delete)\b")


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
    old_words, new_words = set(_WORD.findall(old_code)), set(_WORD.findall(new_code))

    @cache
    def gain(name: str) -> int:
        gained = count_definitions(name, new_code) if name in new_words else 0
        lost = count_definitions(name, old_code) if name in old_words else 0
        return (name in new_modules) - (name in old_modules) + gained - lost

    renames = []
    for request, context in _requests(task.sentences):
        # In "add is a poor name. Call it plus", the old name comes a sentence earlier.
        renames += _pairs(request, gain) or _pairs(f"{context} {request}", gain)
    return [rename for rename in dict.fromkeys(renames) if not _must_still_work(rename.old, task)]


def _requests(sentences: list[str]) -> Iterator[tuple[str, str]]:
    """Each sentence that asks for a rename, and each item of a list that it introduces, with the sentence before."""
    is_in_list = False
    for previous, sentence in pairwise(["", *sentences]):
        is_in_list = is_in_list and re.match(r"[-*|`]|\d+\b|\S+ to \S+$", sentence) is not None
        wanted = ", ".join(clause for clause in clauses(sentence) if not forbids(clause))
        if is_in_list or _ASKS.search(wanted):
            yield wanted, "" if forbids(previous) else previous
            is_in_list = is_in_list or sentence.endswith(":")


def _pairs(request: str, gain: Callable[[str], int]) -> list[Rename]:
    words = [word for word in dict.fromkeys(_WORD.findall(request)) if gain(word)]
    if _NEW_COMES_FIRST.search(request):
        words.reverse()
    groups = [list(group) for _, group in groupby(words, key=lambda word: gain(word) > 0)]
    renames = []
    for lost, gained in pairwise(groups):
        if gain(lost[0]) < 0:
            # By their order, so that the agent cannot cross two renames.
            renames += [Rename(old, new) for old, new in zip(lost[-len(gained) :], gained, strict=False)]
    return renames


def _must_still_work(old: str, task: Task) -> bool:
    """Then the environment's tests check just that, as they are."""
    for clause in (clause for sentence in task.sentences for clause in clauses(sentence)):
        keeps = re.search(_KEEPS_OLD_NAME.replace("OLD", re.escape(old)), clause)
        if keeps and not forbids(clause) and not _DROPS.search(clause):
            return True
        if forbids(clause) and re.search(rf"(?i)\bbreak\w* \W?(existing (callers|users|imports)|{whole(old)})", clause):
            return True
    return False
