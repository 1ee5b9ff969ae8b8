"""Follows what is done in a sandbox outside its workspace: the home, /tmp and wherever else a command may write."""

import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Sequence

from fairtrial.core.generated import CACHE_FOLDERS
from fairtrial.core.remains import Gap, Item, Remains, is_within
from fairtrial.sandboxes.facts import items_of
from fairtrial.sandboxes.files import Entry, Files
from fairtrial.sandboxes.versions import digest_of

MOST_BYTES, MOST_PATHS = 4 * 2**20, 2000
"""Of what one look records."""

AGENTS_OWN = (
    ".agents",
    ".claude",
    ".claude.json*",
    ".codex",
    ".copilot",
    ".config/opencode",
    ".gemini",
    ".local/share/opencode",
    ".local/state/claude",
    ".local/state/opencode",
    ".mcp-servers",
    ".pi",
    ".qwen",
)
"""In the home. They are large and may hold keys, so they are never recorded."""
CACHES_IN_HOME = (
    ".npm",
    ".bun/install/cache",
    ".config/go/telemetry",
    ".cargo/.global-cache",
    ".cargo/.package-cache*",
)
CACHES_IN_TMP = (
    ".bun-*",
    "cc-socks",
    "claude-*",
    "jest_*",
    "node-compile-cache",
    "opencode",
    "pytest-of-*",
    "tsx-*",
    "v8-compile-cache-*",
)
NO_CACHE = ".cache/pypoetry/virtualenvs"
SHARED_WITH_THE_HOST = (b"/tmp", b"/var/tmp", b"/dev/shm")


class Outside:
    def __init__(self, files: Files, workspace: str, home: str, temporary: str, home_layer: str | None) -> None:
        self.places: Sequence[str] = ["/"]
        """Where commands can write. The guest passes over what is mounted read-only."""
        self.is_watched = False
        self._files, self._home, self._temporary, self._home_layer = files, home, temporary, home_layer
        self._prefixes = {b".": os.fsencode(workspace), b"~": os.fsencode(home)}
        self.own_folder = b""
        """On the host, each sandbox is in a folder with another name. Elsewhere this is empty."""
        self._unwatched: list[Gap] = []
        self._known: dict[bytes, tuple[bytes, str]] = {}
        """The stamp and digest of each file that has been reported."""

    def keep_to_own_folder(self) -> None:
        self.own_folder = self._prefixes[b".."] = os.fsencode(posixpath.dirname(self._home))
        self.places = [os.fsdecode(self.own_folder)]

    def give_up_on_the_system(self) -> None:
        """Root may change any file of an image, and a service its own. To look at all would take seconds a turn."""
        self.places, self._unwatched = [], [Gap(b"/")]

    def agents_own_in_workspace(self) -> tuple[str, ...]:
        """How their paths start, where the workspace is the home or holds it."""
        home = posixpath.relpath(self._home, os.fsdecode(self._prefixes[b"."]))
        if home.startswith(".."):
            return ()
        starts = (
            path.removesuffix("*") if path.endswith("*") else f"{path}/" for path in (*AGENTS_OWN, *CACHES_IN_HOME)
        )
        return tuple(f"{home}/{start}".removeprefix("./") for start in starts)

    def watch(self) -> None:
        """The guest does this before any later request, so there is nothing to wait for."""
        if self.is_watched:
            return
        unwalked = [f"{self._home}/{path}" for path in (*AGENTS_OWN, *CACHES_IN_HOME)]
        unwalked += [f"{self._temporary}/{name}" for name in CACHES_IN_TMP]
        places = [*self.places, f"{self._home}/{NO_CACHE}"]
        fields = [self._home, self._home_layer or "", "\0".join(places), "\0".join([*unwalked, *CACHE_FOLDERS])]
        _, reply = self._files.channel.send(b"watch_outside", *map(os.fsencode, fields))
        # A sandbox that has broken says so to the next request too.
        reply.add_done_callback(lambda done: done.cancelled() or done.exception())
        self.is_watched = True

    def recorded_path(self, place: bytes) -> bytes:
        for short, prefix in self._prefixes.items():
            if is_within(place, prefix):
                return short + place[len(prefix) :]
        return place

    def place(self, path: bytes) -> bytes:
        """The other way round."""
        first, slash, rest = path.partition(b"/")
        return self._prefixes.get(first, first) + slash + rest

    async def remains(self, report: bytes) -> Remains:
        times, process, *fields = report.split(b"\0")
        began, ended = map(int, times.split())
        remains = Remains(began, ended, gaps=list(self._unwatched), process=process.decode(errors="replace"))
        entries = {}
        for place, facts in zip(fields[::2], fields[1::2], strict=True):
            mode, size, stamp = facts.split()
            path = self.recorded_path(place)
            if stamp == b"unseen":
                remains.gaps.append(Gap(path))
            elif stamp != b"unwalked":
                entries[path] = Entry(int(mode), int(size), stamp)
            elif not path.endswith(b"/__pycache__"):
                remains.gaps.append(Gap(path, only_if_named=True))
        if entries:
            await self._add_items(remains, self._within_limits(entries, remains.gaps))
        return remains

    def _within_limits(self, entries: dict[bytes, Entry], gaps: list[Gap]) -> dict[bytes, Entry]:
        """By folder of the home or of the root, smallest first, so that a full /tmp does not crowd out the home."""
        groups: dict[bytes, dict[bytes, Entry]] = defaultdict(dict)
        for path, entry in entries.items():
            parent = entries.get(posixpath.dirname(path))
            if entry.size > MOST_BYTES:
                if self._is_news(path, entry, ""):
                    gaps.append(Gap(path))
            elif entry.mode or parent is None or stat.S_ISDIR(parent.mode):
                groups[b"/".join(path.split(b"/")[:2])][path] = entry
        sizes = {top: sum(entry.size for entry in group.values()) for top, group in groups.items()}
        kept: dict[bytes, Entry] = {}
        room = MOST_BYTES
        for top in sorted(groups, key=sizes.__getitem__):
            if sizes[top] <= room and len(kept) + len(groups[top]) <= MOST_PATHS:
                kept |= groups[top]
                room -= sizes[top]
            elif self._has_news(groups[top]):
                gaps.append(Gap(top))
        return kept

    async def _add_items(self, remains: Remains, entries: dict[bytes, Entry]) -> None:
        readable = [path for path, entry in entries.items() if stat.S_ISREG(entry.mode) or stat.S_ISLNK(entry.mode)]
        places = {path: os.fsdecode(self.place(path)) for path in readable}
        contents = await self._files.contents(list(places.values()), MOST_BYTES) if places else {}
        for item in items_of(entries):
            entry = entries[item.path]
            if item.path in places:
                item.content = contents.get(places[item.path])
                if item.content is None:
                    remains.gaps.append(Gap(item.path))
                    continue
            if entry.stamp == b"opaque":
                remains.items.append(Item(item.path, 0))
            if self._is_news(item.path, entry, digest_of(item.content or b"")):
                remains.items.append(item)

    def _has_news(self, entries: dict[bytes, Entry]) -> bool:
        news = [path for path, entry in entries.items() if self._is_news(path, entry, "")]
        return bool(news)

    def _is_news(self, path: bytes, entry: Entry, digest: str) -> bool:
        """A file that was written just before one look is reported again by the next."""
        stamp, earlier = entry.firm_stamp, self._known.get(path)
        self._known[path] = (stamp, digest)
        if earlier is None or not stamp or stamp != earlier[0]:
            return True
        return bool(digest and earlier[1]) and digest != earlier[1]
