"""Compares two texts line by line, and writes the hunks of a unified diff."""

import io
import itertools
import operator

CONTEXT = 3
MOST_PAIRS = 2 * 10**8
"""The shortest diff takes a bit of memory for each pair of lines. Past this, a nearly as short one is made."""
MOST_WORK = 10**10
"""Lines times differences, which is about a second."""


_Block = tuple[int, int, int, int]
"""Where the old lines start and end that give way, and where the new ones do. A long file has thousands."""


def hunks(old: bytes, new: bytes) -> bytes | None:
    """None when the two are so long and so unlike that comparing them would take many seconds."""
    if not old or not new:
        old_lines, new_lines = _lines(old), _lines(new)
        return _hunk([(0, len(old_lines), 0, len(new_lines))], old_lines, new_lines, skipped=0)
    start, end = _same_ends(old, new)
    old_lines, new_lines = _lines(old[start : len(old) - end]), _lines(new[start : len(new) - end])
    differing = _differing(old_lines, new_lines)
    if differing is None:
        return None
    head = [line + b"\n" for line in old[:start].rsplit(b"\n", CONTEXT + 1)[-CONTEXT - 1 : -1]]
    tail = _lines(b"\n".join(old[len(old) - end :].split(b"\n", CONTEXT + 1)[: CONTEXT + 1]))[:CONTEXT]
    old_lines, new_lines = head + old_lines + tail, head + new_lines + tail
    skipped = old.count(b"\n", 0, start) - len(head)
    groups: list[list[_Block]] = []
    last_end = 0
    for block in _blocks(*differing, offset=len(head)):
        if not groups or block[0] - last_end > 2 * CONTEXT:
            groups.append([])
        groups[-1].append(block)
        last_end = block[1]
    return b"".join([_hunk(group, old_lines, new_lines, skipped) for group in groups])


def _lines(text: bytes) -> list[bytes]:
    # Not splitlines(), which also ends a line at a carriage return.
    lines = io.BytesIO(text).readlines()
    if lines and not text.endswith(b"\n"):
        lines[-1] += b"\n\\ No newline at end of file\n"
    return lines


def _same_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """How many bytes of whole lines both begin with, and end with. Most edits leave little in between."""
    from rapidfuzz.distance import Postfix, Prefix

    start = old.rfind(b"\n", 0, Prefix.similarity(old, new)) + 1
    line_end = old.find(b"\n", len(old) - Postfix.similarity(old[start:], new[start:]))
    if line_end < 0:
        return start, 0
    return start, len(old) - line_end - 1


def _differing(old: list[bytes], new: list[bytes]) -> tuple[list[int], list[int]] | None:
    """The positions of the removed lines, and of the added ones."""
    from rapidfuzz.distance import Indel, Levenshtein

    # A line that the other side lacks differs in any case. Without those, little is left to compare.
    old_shared, removed, old_rest = _partition(old, set(new))
    new_shared, added, new_rest = _partition(new, set(old))
    if old_rest == new_rest:
        return removed, added
    numbers = dict(zip(old_rest, itertools.count()))
    first, second = [numbers[line] for line in old_rest], [numbers[line] for line in new_rest]
    if len(first) * len(second) <= MOST_PAIRS:
        edits = Indel.editops(first, second)
    else:
        most = MOST_WORK // max(len(first), len(second))
        distance = Levenshtein.distance(first, second, score_cutoff=most, score_hint=1)
        if distance > most:
            return None
        edits = Levenshtein.editops(first, second, score_hint=distance)
    for tag, old_at, new_at in edits.as_list():  # type: ignore[misc]  # Its stub describes an opcode.
        if tag != "insert":
            removed.append(old_shared[old_at])
        if tag != "delete":
            added.append(new_shared[new_at])
    return sorted(removed), sorted(added)


def _partition(lines: list[bytes], others: set[bytes]) -> tuple[list[int], list[int], list[bytes]]:
    """The positions of the lines that are among the others, the positions of the rest, and the former themselves."""
    is_shared = list(map(others.__contains__, lines))
    positions = range(len(lines))
    return (
        list(itertools.compress(positions, is_shared)),
        list(itertools.compress(positions, map(operator.not_, is_shared))),
        list(itertools.compress(lines, is_shared)),
    )


def _blocks(removed: list[int], added: list[int], offset: int) -> list[_Block]:
    """Runs of neighbouring positions. Between two runs, both sides have the same lines."""
    never = 2**60
    removals, additions = iter(removed), iter(added)
    next_removed, next_added = next(removals, never), next(additions, never)
    blocks, old_at, new_at = [], 0, 0
    while next_removed != never or next_added != never:
        same = min(next_removed - old_at, next_added - new_at)
        old_start = old_at = old_at + same
        new_start = new_at = new_at + same
        while next_removed == old_at:
            old_at, next_removed = old_at + 1, next(removals, never)
        while next_added == new_at:
            new_at, next_added = new_at + 1, next(additions, never)
        blocks.append((old_start + offset, old_at + offset, new_start + offset, new_at + offset))
    return blocks


def _hunk(blocks: list[_Block], old: list[bytes], new: list[bytes], skipped: int) -> bytes:
    (old_first, _, new_first, _), (_, old_last, _, new_last) = blocks[0], blocks[-1]
    before, after = min(CONTEXT, old_first), min(CONTEXT, len(old) - old_last)
    old_span = _span(skipped + old_first - before, skipped + old_last + after)
    new_span = _span(skipped + new_first - before, skipped + new_last + after)
    parts, at = [b"@@ -%s +%s @@\n" % (old_span, new_span)], old_first - before
    for old_start, old_end, new_start, new_end in blocks:
        if at < old_start:
            parts += (b" ", b" ".join(old[at:old_start]))
        if old_start < old_end:
            parts += (b"-", b"-".join(old[old_start:old_end]))
        if new_start < new_end:
            parts += (b"+", b"+".join(new[new_start:new_end]))
        at = old_end
    if after:
        parts += (b" ", b" ".join(old[at : at + after]))
    return b"".join(parts)


def _span(start: int, end: int) -> bytes:
    if end - start == 1:
        return b"%d" % end
    if end == start:
        return b"%d,0" % start
    return b"%d,%d" % (start + 1, end - start)
