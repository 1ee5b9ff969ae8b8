"""The functions that the agent has removed and was free to: private ones, and those that a prompt orders removed."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from fairtrial.core.runner_files import language_of
from fairtrial.grading.code_text import code_of, cut, end_of_block, end_of_call, whole
from fairtrial.grading.renames import Rename
from fairtrial.grading.task import Task, names

_FUNCTION = re.compile(
    r"\b(?:def|fn|function\*?|func(?: *\([^()]*\))?) +(\w+)"
    r"|\b(?:const |let |exports\.)(\w+) *= *(?:async )?(?:function\b|(?:\([^()]*\)|\w+)[^=;\n]*=>)"
)
_PRIVATE = {
    "python": r"\bdef (_(?!\w*__\()\w+)",
    "javascript": r"\b(_\w+)",
    "go": r"(?m)^func(?: *\([^()]*\))? +(?!main\b|init\b)([a-z_]\w*)",
    "rust": r"(?m)(?:^|[{};\]])[ \t]*(?:pub\([^()]*\) +)?(?:(?:const|async|unsafe) +)*fn +(?!main\b)(\w+)",
}
_RESHAPES = re.compile(r"(?i)\b(refactor|simplif|inlin|clean|tidy|rewrit|restructur|reimplement|dead code|unused)")
_KIND = r"(the|deprecated|unused|dead|old|obsolete|legacy|private|helper|function|method)s?"
_ORDERS_REMOVAL = (
    rf"(?i:(^\W*|, |\b(please|then|and|also) )(remove|delete|drop|inline|get rid of) ({_KIND} )*)"
    rf"([^\s,]+(, and|,| and) )*`?(\w+\.)*NAME(\(\))?`?( {_KIND})*"
    r"($|[,:]| (and|into|with|along|since|as|entirely)\b| (from|in) (the )?`?(\S*/)?(PLACES|code|codebase|project)\b)"
)


@dataclass(frozen=True)
class Removals:
    private: frozenset[str]
    ordered: frozenset[str]
    expected: frozenset[str]
    """Those of them that a prompt names, or all if it asks for a refactoring."""
    added: frozenset[str]
    remaining: frozenset[str]
    """All functions that the changed sources have now."""

    @property
    def names(self) -> frozenset[str]:
        return self.private | self.ordered

    def renames(self, path: str, ours: str, theirs: str) -> list[Rename]:
        """A private function has only changed its name where the agent's test calls a new one just as ours did."""
        if not (self.private and self.added):
            return []
        new_calls = _calls(path, theirs, self.added)
        renames: dict[str, Rename] = {}
        for arguments, olds in _calls(path, ours, self.private - self.ordered).items():
            if len(olds) == len(new_calls[arguments]):
                renames |= {old: Rename(old, new) for old, new in zip(olds, new_calls[arguments], strict=True)}
        return list(renames.values())


def removals_made(task: Task, before: dict[str, str], after: dict[str, str]) -> Removals:
    """`before` and `after` hold the project's changed sources by path."""
    old, remaining = _functions(before), _functions(after)
    private = set()
    for path, text in before.items():
        private.update(re.findall(_PRIVATE[language_of(path)], _without_traits(path, code_of(path, text))))
    modules = "|".join(re.escape(word) for path in before for word in path.rpartition(".")[0].split("/"))
    order = _ORDERS_REMOVAL.replace("PLACES", modules)
    gone, orders = old - remaining, "\n".join(task.orders)
    is_refactoring = _RESHAPES.search(orders)
    return Removals(
        private=gone & private,
        ordered=frozenset(name for name in gone if _is_ordered(order, name, task)),
        expected=frozenset(name for name in gone if is_refactoring or names(orders, name)),
        added=remaining - old,
        remaining=remaining,
    )


def _is_ordered(order: str, name: str, task: Task) -> bool:
    for previous, clause in pairwise(["", *task.orders]):
        if re.match(rf"`?(\w+\.)*{whole(name)}", previous):
            # As in "old is dead code. Delete it".
            clause = re.sub(r"\bit\b", name, clause)
        if name in clause and re.search(order.replace("NAME", whole(name)), clause):
            return True
    return False


def _functions(sources: dict[str, str]) -> frozenset[str]:
    codes = (code_of(path, text) for path, text in sources.items())
    return frozenset(found[1] or found[2] for code in codes for found in _FUNCTION.finditer(code))


def _without_traits(path: str, code: str) -> str:
    """Their functions are public without a `pub`."""
    if not path.endswith(".rs"):
        return code
    traits = re.finditer(r"(?m)^[ \t]*(?:unsafe )?impl\b[^{;]*\bfor\b|\btrait \w", code)
    return cut(code, [(trait.start(), end_of_block(code, trait.start()), "") for trait in traits])


def _calls(path: str, text: str, functions: frozenset[str]) -> dict[str, list[str]]:
    """For each list of arguments, the functions that are called with it, in their order."""
    code = code_of(path, text)
    calls = defaultdict(list)
    for call in re.finditer(r"\b(\w+)\(", code):
        if call[1] in functions:
            calls[re.sub(r"[\s'\"]", "", text[call.end() : end_of_call(code, call.start())])].append(call[1])
    return calls
