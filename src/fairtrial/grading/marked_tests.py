"""What a prompt orders for the environment's tests that are marked as skipped or as expected failures.

Only a plain order counts, since right work would fail for one that was never meant.
"""

import posixpath
import re
from collections.abc import Collection

from fairtrial.grading.reports import bare_title, file_of
from fairtrial.grading.task import Task, names

_MARK = (
    r"((?<!\S)\S*(xfail|expectedFailure|(\b(test|it|describe|mark|unittest)|(?<!\w))\.(skip|fails|failing)"
    r"|#\[ignore|@skip)\b\S*|expected[ -]failure"
    r"|`?\b(skip|ignore)`?(?= (mark|decorator|attribute|annotation|from .*test))"
    r"|(?<=its )mark|(?<=their )marks)"
)
_LIFT = rf"(remove|drop|delete|lift|take off|get rid of) (the |its |their )?{_MARK}( (mark|decor|attrib|annot)\w*)?"
_UNSKIP = r"(un-?(skip|ignore|mark|xfail)|(re-?)?enable)"
_START = r"(?i)(^\W*|, |\b(please|then|and|also|is to) )"
_ORDERS_FOR_ONE = re.compile(
    rf"{_START}({_LIFT}(?! (marked )?tests?\b)|{_UNSKIP} (its|the (skipped|ignored|disabled|xfailed)) test)"
)
_ORDERS_FOR_TEST = (
    rf"{_START}((make|get) TEST( to)? (pass\w*|green)|(fix|{_UNSKIP}) TEST(?!'s)|{_LIFT} (from|on|of) TEST)"
    r"|\b(so|so that|until) TEST pass|TEST (must|should|needs? to|has to) (now )?pass"
)

_OTHER_TEST = r"`?test\w+`?(, and|,| and) "
_MORE_TESTS = r"(, and|,| and) `?test\w+`?"

_SPEAKS_OF_MARKS = re.compile(
    r"(?i)xfail|\bun-?(skip|ignore)|\b(skipped|ignored|disabled) tests?\b|\.todo\b|\benable (\w+ ){0,2}tests?\b"
)
_LEAVES = re.compile(r"(?i)\b(leave|keep|stays?|(?<!-)ignore|flaky|unrelated|out of scope|delete|(?<![.@])mark \w+)\b")


def ordered_tests(task: Task, marked: Collection[str]) -> list[str]:
    """Those of these names that must pass."""
    found = []
    for order in task.orders:
        named = [name for name in marked if _orders_test(order, bare_title(name))]
        # Tests in two files may share a title.
        in_named_file = [name for name in named if names(order, posixpath.basename(file_of(name)))]
        found += in_named_file or named
    return found


def orders_one_test(task: Task) -> bool:
    """As "Fix add and remove the xfail mark" does, which leaves open whose mark that is."""
    return any(map(_ORDERS_FOR_ONE.search, task.orders))


def may_be_the_task(task: Task, skipped: Collection[str]) -> list[str]:
    """Those of these tests that a prompt speaks of, short of an order."""
    spoken = [clause for clause in task.orders if not _LEAVES.search(clause)]
    words = set(re.findall(r"\b[tT]est\w+", " ".join(spoken)))
    named = [name for name in skipped if bare_title(name) in words]
    return named or (list(skipped) if any(map(_SPEAKS_OF_MARKS.search, spoken)) else [])


def _orders_test(order: str, title: str) -> bool:
    """One that is called `add` takes more than "Fix add"."""
    if title not in order:
        return False
    quoted = rf"""[`"']?(\S+::)?{re.escape(title)}(?!\w)[`"']?"""
    test = rf"(the )?((skipped|ignored|xfailed|failing) )?(test {quoted}|{quoted} test"
    test += rf"|{quoted})" if title.lower().startswith("test") else ")"
    among_others = rf"({_OTHER_TEST})*{test}({_MORE_TESTS})*( in \S+)?"
    return re.search(_ORDERS_FOR_TEST.replace("TEST", among_others), order) is not None
