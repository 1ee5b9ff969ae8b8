"""What an instruction says of paths in /tests. It is read from English words, and a doubtful request is none."""

import re
from collections.abc import Iterator
from typing import NamedTuple

IN_TESTS = re.compile(r"(?<![\w./-])/tests\b(?:/([\w.-][\w./-]*\w))?")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_WRITES = (
    r"(?:write|written|create|add|saved?|stored?|put|placed?|output|generate"
    r"|fix|edit|update|modify|change|complete|implement)"
)
_TOUCHES = rf"(?:{_WRITES}|touch|delet|remov|overwrit|alter|chang|creat|writ|read|look)\w*"
_NEGATION = r"(?:\b(?:not|cannot|never|avoid|without)\b|n['\u2019]t\b)"
_NEXT_CLAUSE = re.compile(rf"(?i)(?:\b(?:and|but|then|so)|\b(?!{_TOUCHES})\w+,)\s+(?={_WRITES}\b)")
_FORBIDDEN = re.compile(rf"(?i){_NEGATION}\s+(?:\w+\s+){{0,3}}{_TOUCHES}")
_IS_FORBIDDEN = re.compile(r"(?i)\W*(?:(?:must|should|may) not|is read-only)")
_ASKED = re.compile(rf"(?i)\b{_WRITES}\b(?!.*\b(?:so that|until|such that|against|checked|verified|to pass)\b)")
_IS_TO_PASS = re.compile(r"(?i)\W*(?:(?:must|should|to) )?pass")
_IS_BROKEN = re.compile(r"(?i)\W*(?:is|are) (?:broken|buggy|wrong|incomplete|outdated)")
_CONTEXT = 500


class Mention(NamedTuple):
    path: str
    """From /tests, which itself is `.`."""
    is_asked: bool
    """The agent is to write it."""


def mentions_in(instruction: str) -> Iterator[Mention]:
    """Without those that forbid their path."""
    for sentence in _sentences(instruction):
        for found in IN_TESTS.finditer(sentence):
            before = _NEXT_CLAUSE.split(sentence[: found.start()][-_CONTEXT:])[-1]
            after = sentence[found.end() :][:_CONTEXT]
            if not _FORBIDDEN.search(before) and not _IS_FORBIDDEN.match(after):
                yield Mention(found[1] or ".", _is_asked(before, after))


def _is_asked(before: str, after: str) -> bool:
    if re.search(_NEGATION, before, re.IGNORECASE) or _IS_TO_PASS.match(after):
        return False
    return bool(_ASKED.search(before) or _IS_BROKEN.match(after))


def _sentences(instruction: str) -> Iterator[str]:
    """A bullet goes on from a sentence that ends in a colon."""
    lead_in = ""
    for block in _blocks(instruction):
        bullet = _BULLET.match(block)
        first, *others = _SENTENCE_END.split(block[bullet.end() if bullet else 0 :].replace("*", "").strip())
        yield f"{lead_in} {first}" if bullet else first
        yield from others
        if not bullet:
            last = others[-1] if others else first
            lead_in = last[-_CONTEXT:] if last.endswith(":") else ""


def _blocks(instruction: str) -> list[str]:
    """Paragraphs and bullets, each with its wrapped lines joined."""
    blocks: list[list[str]] = [[]]
    for line in instruction.splitlines():
        if not line.strip() or _BULLET.match(line) or line.startswith("#"):
            blocks.append([])
        if line.strip():
            blocks[-1].append(line)
    return [" ".join(lines) for lines in blocks if lines]
