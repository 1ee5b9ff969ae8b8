"""Finds what changed in a workspace between two moments."""

import asyncio
import itertools
import os
import stat
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from fairtrial.core.deltas import WORTHWHILE, delta_between, revision
from fairtrial.core.diffs import NO_DIFF, Diff, FileChange, LeftOut, Unseen
from fairtrial.core.generated import CACHE_FILES, CACHE_FOLDERS, CACHE_MARKS
from fairtrial.core.remains import Found, Gap, Item, Remains
from fairtrial.sandboxes.baseline import Baseline, baseline
from fairtrial.sandboxes.effects import effect_of
from fairtrial.sandboxes.facts import is_same_time, is_special, items_of, mtime_of
from fairtrial.sandboxes.files import Entry, Files, Survey
from fairtrial.sandboxes.ignore_rules import RULES_LIMIT, IgnoreRules, holds_rules
from fairtrial.sandboxes.left_out import Cover, Sorter
from fairtrial.sandboxes.outside import SHARED_WITH_THE_HOST, Outside
from fairtrial.sandboxes.patches import Pair, change_of, describe
from fairtrial.sandboxes.versions import DIGEST_LIMIT, Version, digest_of, version_of

T = TypeVar("T")
CONTENT_LIMIT = 64 * 2**20
"""How much changed content one look at the workspace keeps, smallest files first."""
GIVEN_LIMIT = 8 * 2**20
"""How much of that is recorded, when the body made the change. It is needed only to open the workspace again."""
SEARCHED_LIMIT = 2**20
"""How much is read, smallest files first, of the left-out folders that a search looks into."""
HASH_FIRST = 8 * 2**20
"""With more than this to read, hashes first tell which files were only touched."""
FEW_PATHS, FEW_BYTES = 24, 2**16
"""Work on less than this is done sooner than a thread could take it over."""

GONE = Entry(0, 0, b"")
UNLISTED = Entry(0, 0, b"unlisted")


class _Look(msgspec.Struct):
    """One comparison as it goes. The tracker takes its results only at the end, since it may be cancelled."""

    by_agent: bool
    survey: Survey
    touched: list[str]
    trusted_rules: IgnoreRules
    agents_rules: IgnoreRules
    pairs: list[Pair] = []
    followed: list[str] = []
    """The touched paths that are not left out."""
    unrecorded: set[str] = set()
    """Files that the body put into left-out folders. They are followed only so that an agent's edit shows."""
    left_out: dict[str, LeftOut] = {}
    covers: dict[str, Cover] = {}
    unseen: list[Unseen] = []


class ChangeTracker:
    """Only the guest reads the live workspace, so no link that an agent makes can lead to a host file."""

    def __init__(self, files: Files, outside: Outside, base: Path | None, upper: str | None) -> None:
        """`base` is the built workspace on the host. `upper` is an overlay's changed layer, from inside."""
        self.base = base
        self.why_unseen = ""
        self._files, self._outside = files, outside
        self._baseline = baseline(base)
        self._upper = upper
        self._agents_own = outside.agents_own_in_workspace()
        self._entries: dict[str, Entry] = {}
        self._versions: dict[str, Version | None] = {}
        """Where the workspace differs from the base, apart from what is left out."""
        self._given: set[str] = set()
        """The paths that the body made."""
        self._trusted_rules = self._agents_rules = IgnoreRules(self._baseline, {})
        self._covers: dict[str, Cover] = {}
        self._newest: dict[str, FileChange] = {}

    async def begin(self) -> None:
        if self._upper or self.why_unseen:
            return
        if (paths := _paths_if_tiny(self._baseline)) is not None:
            # The first look then compares every file, which costs less than a listing now.
            self._entries = dict.fromkeys(paths, UNLISTED)
        else:
            self._entries = (await self._files.survey(".")).entries

    async def mark(self) -> Found:
        """Make the sandbox as it is now the base of the next `changes`. A new box starts marked."""
        return await self._look(by_agent=False)

    async def changes(self) -> Diff:
        return (await self._look(by_agent=True)).diff

    async def all_changes(self) -> Found:
        return await self._look(by_agent=True)

    async def _look(self, by_agent: bool) -> Found:
        if self.why_unseen:
            return Found(Diff(unseen=[Unseen("", self.why_unseen)]), Remains(0, 0, gaps=[Gap(b"/")]))
        survey = await self._files.survey(
            self._upper or ".", is_overlay=bool(self._upper), with_contents=True, with_outside=self._outside.is_watched
        )
        remains = await self._outside.remains(survey.outside) if survey.outside else None
        touched = await _run(len(survey.entries) > 1000, self._touched, survey)
        look = _Look(by_agent, survey, touched, self._trusted_rules, self._agents_rules)
        diff = NO_DIFF
        if touched or survey.unseen:
            changes = await self._compare(look)
            if remains:
                remains.items += await _run(len(look.followed) > 1000, self._items, look)
            self._take(look, changes)
            diff = Diff(changes, list(look.left_out.values()), look.unseen)
            if diff.is_blank:
                diff = NO_DIFF
        if remains and self._outside.own_folder:
            remains.gaps += self._gaps_on_the_host(diff, remains)
        effect = ""
        if remains and not by_agent:
            effect = effect_of([pair for pair in look.pairs if pair.path not in look.unrecorded], remains)
        if remains and not (remains.items or remains.gaps or remains.process):
            remains = None
        return Found(diff, remains, effect)

    async def _compare(self, look: _Look) -> list[FileChange]:
        await self._read_rules(look)
        await _run(len(look.touched) > FEW_PATHS or self._is_bulky(look), self._sort, look)
        await self._read_files(look)
        if look.by_agent and look.left_out:
            await self._read_searched(look)
        is_heavy = len(look.pairs) > FEW_PATHS or sum(pair.size for pair in look.pairs) > FEW_BYTES
        return await _run(is_heavy, self._describe, look)

    # What may have changed

    def _touched(self, survey: Survey) -> list[str]:
        before, now = self._entries, survey.entries
        if self._upper:
            # Anything in the changed layer but a plain folder hides what the base has below that path.
            for path in [path for path, entry in now.items() if entry.stamp != b"-"]:
                for hidden in self._baseline.paths_under(path):
                    now.setdefault(hidden, GONE)
        if unseen := tuple(f"{each.path}/".lstrip("/") for each in survey.unseen):
            # What is out of sight is not thereby deleted.
            for path, entry in before.items():
                if f"{path}/".startswith(unseen):
                    now.setdefault(path, entry)
        touched = {path for path, _ in before.items() ^ now.items()}
        return sorted(path for path in touched if not f"{path}/".startswith(self._agents_own))

    def _is_bulky(self, look: _Look) -> bool:
        """Sorting hashes the files of the base that have been touched."""
        for path in look.touched:
            entry = look.survey.entries.get(path, GONE)
            may_be_large = entry.size > FEW_BYTES or version_of(entry.mode, entry.size) is None
            if may_be_large and path not in self._versions and self._baseline.has(path):
                return True
        return False

    async def _read_rules(self, look: _Look) -> None:
        paths = list(filter(holds_rules, look.touched))
        if not paths:
            return
        contents = look.survey.contents
        if unread := [path for path in paths if path not in contents]:
            contents = contents | await self._files.contents(unread, RULES_LIMIT)
        edited = {}
        for path in paths:
            if contents.get(path, b"") != self._agents_rules.text(path):
                edited[path] = contents.get(path, b"")
        look.agents_rules = IgnoreRules(self._baseline, {**self._agents_rules.files, **edited})
        if not look.by_agent:
            look.trusted_rules = IgnoreRules(self._baseline, {**self._trusted_rules.files, **edited})

    # What is left out

    def _is_followed(self, path: str) -> bool:
        """Whether it was there at the last look, and not as one of the files that are left out."""
        if path in self._versions:
            return self._versions[path] is not None
        return self._baseline.has(path)

    def _sort(self, look: _Look) -> None:
        now = look.survey.entries

        def was_given(path: str) -> bool:
            is_from_the_body = not look.by_agent and path in now and path not in self._entries
            return is_from_the_body or path in self._given or self._baseline.has(path)

        sorter = Sorter(
            trusted_rules=look.trusted_rules,
            agents_rules=look.agents_rules,
            was_given=was_given,
            is_new=lambda folder: not self._is_followed(folder),
            present=now,
            removed={folder: cover for folder, cover in self._covers.items() if folder not in now},
        )
        for path in look.touched:
            entry, earlier = now.get(path, GONE), self._entries.get(path, GONE)
            is_folder = stat.S_ISDIR(entry.mode or earlier.mode)
            cover = sorter.cover_of(path, is_folder)
            if cover and (cover.hides_edits or not self._is_followed(path)):
                if not is_folder and (entry is GONE or entry.firm_stamp != earlier.firm_stamp):
                    _leave_out(look, cover, path)
                if look.by_agent or cover.hides_edits or earlier.mode:
                    continue
                look.unrecorded.add(path)
            else:
                look.followed.append(path)
            old = self._versions[path] if path in self._versions else self._baseline.version(path)
            if (new := version_of(entry.mode, entry.size)) or old:
                look.pairs.append(Pair(path, old, new))
        for unseen in look.survey.unseen:
            if cover := sorter.cover_of(unseen.path.rpartition("/")[0], is_folder=True):
                _leave_out(look, cover, unseen.path)
            else:
                look.unseen.append(unseen)
        for folder, cover in look.covers.items():
            # A new virtual environment has a hundred caches, and its own name says it all.
            if outer := look.left_out.get(cover.within):
                outer.paths += look.left_out.pop(folder).paths

    async def _read_searched(self, look: _Look) -> None:
        folders = [each for each in look.left_out.values() if look.covers[each.folder].is_searched]
        entries = look.survey.entries
        sizes = [(path, entries[path].size) for each in folders for path in each.paths if path in entries]
        paths = _within(SEARCHED_LIMIT, sorted(sizes, key=lambda each: each[1]))
        if not paths:
            return
        contents = await self._files.contents(paths, SEARCHED_LIMIT)
        for each in folders:
            files = [contents[path] for path in each.paths if path in contents and b"\0" not in contents[path]]
            lines = [line for content in files for line in content.splitlines()]
            each.text = b"".join(b"+%b\n" % line for line in lines).decode(errors="replace")

    # What has changed

    async def _read_files(self, look: _Look) -> None:
        """Fills in the new versions."""
        unread: list[tuple[str, Version | None, Version]] = []
        for path, old, new in look.pairs:
            if new and new.kind != "folder":
                if path in look.survey.contents:
                    _fill(new, look.survey.contents[path])
                else:
                    unread.append((path, old, new))
        unread.sort(key=lambda each: (each[0] in look.unrecorded, FileChange.is_internal(each[0]), each[2].size))
        if sum(new.size for _, _, new in unread) > HASH_FIRST:
            paths = _within(DIGEST_LIMIT, ((path, new.size) for path, _, new in unread))
            digests = await self._files.digests(paths, DIGEST_LIMIT)
            for path, _, new in unread:
                new.digest = digests.get(path)
            unread = [(path, old, new) for path, old, new in unread if not new.equals(old)]
            unread = [(path, old, new) for path, old, new in unread if path not in look.unrecorded]
        if paths := _within(CONTENT_LIMIT, ((path, new.size) for path, _, new in unread)):
            contents = await self._files.contents(paths, CONTENT_LIMIT)
            for path, _, new in unread:
                if path in contents:
                    _fill(new, contents[path])

    def _describe(self, look: _Look) -> list[FileChange]:
        changed = []
        for path, old, new in look.pairs:
            if new and old and new.is_like(old) and None in (new.digest, old.digest):
                if not FileChange.is_internal(path):
                    look.unseen.append(Unseen(path, "it was touched, and is too large or cannot be read"))
            elif new and old and (new.kind == "folder") != (old.kind == "folder"):
                changed += [Pair(path, old, None), Pair(path, None, new)]
            elif not (new and new.equals(old)):
                changed.append(Pair(path, old, new))
        look.pairs = changed
        if look.by_agent:
            return list(map(self._compact, describe(changed)))
        changes = [self._compact(change_of(pair)) for pair in changed if pair.path not in look.unrecorded]
        whole = sorted(
            (each for each in changes if type(each) is FileChange), key=lambda each: len(each.content or b"")
        )
        kept = set(_within(GIVEN_LIMIT, ((each.path, len(each.content or b"")) for each in whole)))
        for change in whole:
            if change.path not in kept:
                change.content = None
        return changes

    def _compact(self, change: FileChange) -> FileChange:
        earlier = self._newest.get(change.path)
        if earlier is None or change.content is None or len(change.content) not in WORTHWHILE:
            return change
        return revision(change, earlier, delta_between(earlier.content or b"", change.content))

    # What a diff does not say

    def _items(self, look: _Look) -> list[Item]:
        paths = {b"./" + os.fsencode(path): path for path in look.followed}
        items = items_of({name: look.survey.entries.get(path, GONE) for name, path in paths.items()})
        linked = {item.same_as for item in items}
        changed = {pair.path for pair in look.pairs}
        news = []
        for item in items:
            path = paths[item.path]
            mode, mtime = self._mode_and_time_before(path)
            if version_of(item.mode, 0) is None and not is_special(item.mode):
                if is_special(mode):
                    news.append(Item(item.path, 0))
                continue
            is_as_it_was = item.mode == mode and (stat.S_ISDIR(mode) or is_same_time(item.mtime, mtime))
            is_linked = bool(item.same_as) or item.path in linked
            if not is_as_it_was or path in changed or (is_linked and not self._was_only_recent(path, look)):
                news.append(item)
        return news

    def _mode_and_time_before(self, path: str) -> tuple[int, int]:
        earlier = self._entries.get(path, UNLISTED)
        if earlier is UNLISTED:
            return self._baseline.mode_and_time(path)
        return earlier.mode, mtime_of(earlier)

    def _was_only_recent(self, path: str, look: _Look) -> bool:
        return self._entries.get(path, GONE).firm_stamp == look.survey.entries[path].firm_stamp

    def _gaps_on_the_host(self, diff: Diff, remains: Remains) -> list[Gap]:
        """The host's own folders are not watched, and a file that has this sandbox's path in it works in no other."""
        gaps = [Gap(folder, only_if_named=True) for folder in SHARED_WITH_THE_HOST]
        contents = {b"./" + os.fsencode(change.path): change.content for change in diff.recorded}
        contents |= {item.path: item.content for item in remains.items if item.content}
        return gaps + [Gap(path) for path, content in contents.items() if self._outside.own_folder in (content or b"")]

    def _take(self, look: _Look, changes: list[FileChange]) -> None:
        self._entries = look.survey.entries
        self._trusted_rules, self._agents_rules = look.trusted_rules, look.agents_rules
        self._covers |= look.covers
        for path, old, new in look.pairs:
            self._versions[path] = new
            if new and not old and not look.by_agent:
                self._given.add(path)
        for change in changes:
            if change.content is not None and len(change.content) in WORTHWHILE:
                self._newest[change.path] = change
            else:
                self._newest.pop(change.path, None)


def _leave_out(look: _Look, cover: Cover, path: str) -> None:
    if cover.folder not in look.left_out:
        look.covers[cover.folder] = cover
        look.left_out[cover.folder] = LeftOut(
            folder=cover.folder,
            filling=cover.filling,
            paths=[],
            on_agents_word=cover.on_agents_word,
            remains=version_of(*look.survey.entries.get(cover.folder, GONE)[:2]) is not None,
        )
    look.left_out[cover.folder].paths.append(path)


def _fill(version: Version, content: bytes) -> None:
    version.content, version.size, version.digest = content, len(content), digest_of(content)


def _within(room: int, sizes: Iterable[tuple[str, int]]) -> list[str]:
    paths = []
    for path, size in sizes:
        if size <= room:
            paths.append(path)
            room -= size
    return paths


async def _run(is_heavy: bool, work: Callable[..., T], argument: object) -> T:
    if is_heavy:
        return await asyncio.to_thread(work, argument)
    return work(argument)


@cache
def _paths_if_tiny(base: Baseline) -> list[str] | None:
    """Not with a cache in it, whose files are compared only by their stamps."""
    paths = list(itertools.islice(base.paths_under(""), FEW_PATHS + 1))
    if len(paths) > FEW_PATHS:
        return None
    size = 0
    for path in paths:
        name = path.rpartition("/")[2]
        size += (base.folder / path).lstat().st_size if base.folder else 0
        if size > FEW_BYTES or name in CACHE_FOLDERS or name in CACHE_FILES or name in CACHE_MARKS:
            return None
    return paths
