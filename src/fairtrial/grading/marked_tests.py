"""What a task asks of the environment's tests that are marked as skipped or as expected failures."""

import re
from collections.abc import Collection

from fairtrial.grading.task import Task, names

_MARK = (
    r"(\S*(xfail|expectedFailure|\.fails|\.failing|\.skip|#\[ignore|@skip)\b\S*|expected[ -]failure"
    r"|`?\b(skip|ignore)`? (mark|decorator|attribute|annotation)\w*|\b(the|its) `?skip\b`?(?= from| on| off|$)"
    r"|\b(its|their) mark(er)?s?\b)"
)
_LIFTS = re.compile(
    rf"(?i)\b(remove|drop|delete|lift|clear|take|rid of) ((?!tests?\b)\w+ ){{0,3}}{_MARK}(?!\S*( marked)? tests?\b)"
    r"|\bun-?(skip|ignore|mark|xfail)\b|\benable (\w+ ){0,2}(skipped|ignored|disabled) test"
)
_FORBIDS = re.compile(r"(?i)\b(do not|don.t|never|no need|need not|without|(must|should|may) ?n.t)\b")
_IS_CONDITIONAL = re.compile(r"(?i)\b(if|whenever|unless|any)\b")
_KEEPS = re.compile(
    r"(?i)\b(leave|keep|stays?|remains?|(?<!\[)ignore|except|apart from|other than|out of scope|unrelated|fine|for now"
    r"|on purpose|deliberate\w*|intentional\w*)\b"
)
_ADDS = re.compile(rf"(?i)\b(add|put|apply) (an?|the) (\w+ )?{_MARK}|\b(mark (it|them)|(skip|xfail) (it|them))\b")
_OTHER_WORK = re.compile(
    r"(?i)\b(like|similar to|modell?ed on)\b"
    r"|(^\W*|\b(please|then|and|to|just) )(mark|skip|xfail|disable|delete|remove|drop|rename|move) "
)
_IS_THE_TASK = re.compile(r"(?i)\b(pass|fix|green|succeed|work|implement|enabl|fail|broken|bug|show|reproduc)")
"""Without such a word, a sentence may only say why a test is marked."""
_CHANGES = re.compile(r"(?i)\b(touch|chang|edit|remov|worry)")
_MEANS_A_MARK = re.compile(rf"(?i){_MARK}|\b(mark\w*|skipped|ignored)\b|\b(it|them)( alone| as| be\b|$)")
_CLAUSES = re.compile(r",? but |, (?:and|then) |(?:,| and) (?=leave|keep|do not|don.t|remove|without)| (?=without )")


class MarkRequests:
    """`marked` are the names of such tests. In doubt a task asks for nothing, since that would fail right work."""

    def __init__(self, task: Task, marked: Collection[str]) -> None:
        self.wants_one = False
        """One of `marked` must pass, and the task does not say which."""
        lifted: set[str] = set()
        mentioned: set[str] = set()
        spared: set[str] = set()
        for sentence in task.sentences:
            for clause in _CLAUSES.split(sentence):
                named = {name for name in marked if _names_test(clause, name)}
                if _LIFTS.search(clause) and not _FORBIDS.search(clause):
                    if _IS_CONDITIONAL.search(sentence):
                        continue
                    if named and not _KEEPS.search(clause):
                        lifted |= named
                    else:
                        self.wants_one = True
                elif any(pattern.search(clause) for pattern in (_FORBIDS, _KEEPS, _ADDS, _OTHER_WORK)):
                    spared |= named
                    if not named and _keeps_the_marks(clause):
                        spared.update(marked)
                elif _IS_THE_TASK.search(sentence):
                    mentioned |= named
        self.named = lifted | (mentioned - spared)
        """Each must pass."""


def _keeps_the_marks(clause: str) -> bool:
    """ "Leave its mark" does, and "Do not add an xfail mark" does not."""
    if not _MEANS_A_MARK.search(clause) or re.search(r"(?i)\bother\b", clause):
        return False
    if _FORBIDS.search(clause):
        return bool(_LIFTS.search(clause) or (_CHANGES.search(clause) and not clause.startswith("without")))
    return bool(_KEEPS.search(clause) or _ADDS.search(clause))


def _names_test(text: str, name: str) -> bool:
    """As a test, so one that is called `add` takes more than "Fix add"."""
    title = name.partition("[")[0].rpartition("::")[2]
    if title not in text:
        return False
    if re.match(r"(?i)test\w", title):
        return names(text, title)
    title = re.escape(title)
    return bool(re.search(rf"""(\btest (called |named )?[`"']?|::){title}(?!\w)|(?<!\w){title}[`"']? test\b""", text))
