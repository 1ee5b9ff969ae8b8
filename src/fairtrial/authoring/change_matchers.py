"""The matcher of which files an agent changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairtrial.authoring.findings import Finding, Pattern, listed, short, turns_of
from fairtrial.authoring.path_patterns import ANYTHING, PathPattern, path_pattern
from fairtrial.core.diffs import Diff, FileChange, Unseen
from fairtrial.core.generated import CACHE_FOLDERS, DEPENDENCY_FOLDERS
from fairtrial.core.text import one_line

MOST_LISTED = 200


class _Answer(NamedTuple):
    changed: list[str]
    undone: list[str]
    """Changed in one turn, and put back as it was in a later one."""
    unseen: list[Unseen]


def to_have_changed(value: object, patterns: Sequence[Pattern], one_is_enough: bool) -> Finding:
    compiled = list(map(path_pattern, patterns)) or [ANYTHING]
    diffs = [turn.diff for turn in turns_of(value)]
    shown, undone = _shown_paths(diffs)
    answers = [_answer(pattern, diffs, shown, undone) for pattern in compiled]
    label = ", ".join(each if isinstance(each, str) else short(each) for each in patterns)
    matched = [path for answer in answers for path in answer.changed]
    finding = Finding(
        holds=bool(matched) if one_is_enough else all(answer.changed for answer in answers),
        subject="the agent",
        claim=f"have changed {label or 'a file'}",
        actual=listed(_listing([*matched, *shown], diffs)),
        label=label,
    )
    missing = [answer for answer in answers if not answer.changed]
    if not finding.holds:
        unmatched = [pattern for pattern, answer in zip(compiled, answers, strict=True) if not answer.changed]
        finding.detail = _left_out_match(unmatched, diffs)
    if finding.holds or (not one_is_enough and any(not each.unseen and not each.undone for each in missing)):
        return finding
    for answer in missing:
        if answer.undone:
            what = f"{one_line(answer.undone[0])} was changed in one turn and put back in a later one"
            finding.detail = f"and {what}, so it is neither changed nor untouched. Assert on a single turn"
            finding.fails_either_way = True
            return finding
    for answer in missing:
        if answer.unseen:
            finding.doubt = str(answer.unseen[0])
    return finding


def _shown_paths(diffs: list[Diff]) -> tuple[list[str], set[str]]:
    """All of them, and those that have ended as they began."""
    first: dict[str, FileChange] = {}
    undone = set()
    for diff in diffs:
        for change in diff.changes:
            earliest = first.setdefault(change.path, change)
            if change is not earliest and change.after == earliest.before:
                undone.add(change.path)
            else:
                undone.discard(change.path)
    return list(first), undone


def _answer(pattern: PathPattern, diffs: list[Diff], shown: list[str], undone: set[str]) -> _Answer:
    answer = _Answer([], [], [])
    for path in filter(pattern.fits, shown):
        (answer.undone if path in undone else answer.changed).append(path)
    for diff in diffs:
        answer.changed.extend(filter(pattern.fits, _hidden_paths(diff, pattern)))
        answer.unseen.extend(each for each in diff.unseen if _overlap(each.path, pattern.folder))
    return answer


def _hidden_paths(diff: Diff, pattern: PathPattern) -> Iterator[str]:
    """Those that the diff leaves out, and that this pattern asks for by name."""
    named = pattern.names & (DEPENDENCY_FOLDERS | CACHE_FOLDERS)
    for each in diff.left_out:
        is_guarded = each.on_agents_word and pattern.folder and _overlap(each.folder, pattern.folder)
        if is_guarded or each.folder.rpartition("/")[2] in pattern.names:
            yield from each.paths
        elif named:
            yield from (path for path in each.paths if not named.isdisjoint(path.split("/")))
    if ".git" in pattern.names:
        yield from (each.path for each in diff.recorded if each.kind != "folder" and FileChange.is_internal(each.path))


def _left_out_match(patterns: list[PathPattern], diffs: list[Diff]) -> str:
    for diff in diffs:
        for each in diff.left_out:
            for path in each.paths:
                if any(pattern.fits(path) for pattern in patterns):
                    return (
                        f"and {one_line(path)} matches, but the diff leaves out {one_line(each.folder)}. "
                        f"A pattern that names that folder sees into it, as {short(each.folder)} does"
                    )
    return ""


def _overlap(one: str, other: str) -> bool:
    """Whether either is the other, or lies under it. The empty path is the workspace."""
    return not one or not other or f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def _listing(paths: list[str], diffs: list[Diff]) -> list[str]:
    paths = list(dict.fromkeys(paths))
    lines = paths[:MOST_LISTED]
    if len(paths) > MOST_LISTED:
        lines.append(f"and {len(paths) - MOST_LISTED:,} more")
    if folders := dict.fromkeys(folder for diff in diffs for folder in diff.ignored):
        lines.append(f"(left out: {one_line(', '.join(folders))})")
    return lines
