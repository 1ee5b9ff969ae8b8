"""Writes a run. A line is with the kernel before anyone is told of it, so a kill loses nothing reported."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.locks import try_lock
from fairtrial.core.trees import remove_tree
from fairtrial.records import case_fields
from fairtrial.records.format import Attempt, Entry, StoredPlan

SYNC_SECONDS = 0.5
_ENCODER = msgspec.json.Encoder()


def _new_id() -> str:
    """The suffix is the fraction of the second, so that ids sort in the order of time."""
    now = time.time()
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(now))}-{int(now % 1 * 0x10000):04x}"


class Finished(msgspec.Struct):
    attempt: Attempt
    artifacts: dict[str, bytes]
    short_trace: bytes = b""
    """The JSON of a trace that is too short for a file of its own."""
    stops_run: bool = False


class Journal:
    """The one writer of a run. Close it to let another in."""

    def __init__(self, folder: Path, lock: int | None = None) -> None:
        self.folder, self._lock = folder, _lock(folder) if lock is None else lock
        self._file = os.open(folder / "journal.jsonl", os.O_RDWR | os.O_APPEND)
        self._size = _whole_lines(self._file)
        before = os.fstat(self._file)
        os.ftruncate(self._file, self._size)
        # Its time says when the run last did something, which tells its own changes to files from later ones.
        with suppress(PermissionError):
            os.utime(self._file, ns=(before.st_atime_ns, before.st_mtime_ns))
        self._writing = threading.Lock()
        self._is_closed = False
        self._sync_now = threading.Event()
        self._syncer = threading.Thread(target=self._sync, daemon=True, name="fairtrial-journal")
        self._syncer.start()

    @classmethod
    def create(cls, parent: Path, plan: StoredPlan, fields: case_fields.CaseFields) -> "Journal":
        """The folder gets its name only when the plan is in it, and is locked before that."""
        draft = parent / f".new-{os.urandom(6).hex()}"
        draft.mkdir(parents=True)
        try:
            (parent.parent / ".gitignore").write_text("*\n")
            (draft / "journal.jsonl").touch()
            (draft / case_fields.FILE).write_bytes(_ENCODER.encode(fields))
            lock, plan.id = try_lock(draft), _new_id()
            while True:
                with (draft / "plan.json").open("wb") as file:
                    file.write(_ENCODER.encode(plan))
                    file.flush()
                    os.fsync(file.fileno())
                try:
                    return cls(draft.rename(parent / plan.id), lock)
                except OSError:
                    if not draft.exists() or not (parent / plan.id).exists():
                        raise
                    plan.id = _new_id()
        finally:
            remove_tree(draft)

    def append(self, entry: Entry) -> None:
        """From any thread."""
        self._write(_ENCODER.encode(entry) + b"\n")

    def _write(self, line: bytes) -> None:
        with self._writing:
            try:
                written = os.write(self._file, line)
                while written < len(line):
                    written += os.write(self._file, line[written:])
            except OSError:
                # Half a line would spoil the next one, should the disk have room again.
                os.ftruncate(self._file, self._size)
                raise
            self._size += len(line)

    def add_attempts(self, batch: Sequence[Finished]) -> None:
        """Artifacts go first, so that no line points at files that are not there."""
        lines: list[bytes] = []
        for each in batch:
            if each.artifacts:
                self._add_artifacts(each.attempt, each.artifacts)
            if each.short_trace:
                # No field of an Attempt, so that those who read a whole run pass over it.
                lines += (_ENCODER.encode(each.attempt)[:-1], b',"events":', each.short_trace, b"}\n")
            else:
                lines += (_ENCODER.encode(each.attempt), b"\n")
        self._write(b"".join(lines))

    def _add_artifacts(self, attempt: Attempt, artifacts: Mapping[str, bytes]) -> None:
        folder = self.folder / "attempts" / str(attempt.number)
        if folder.exists():
            remove_tree(folder)
        folder.mkdir(parents=True)
        for name, content in artifacts.items():
            if "/" not in name:
                (folder / name).write_bytes(content)
                continue
            # An agent chose this name. Were it too long, or another's folder, that must not cost the attempt.
            with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
                if max(map(len, os.fsencode(name).split(b"/"))) < 256 and len(os.fsencode(name)) < 800:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(content)
        attempt.artifacts = str(folder.relative_to(self.folder.parents[2]))

    def sync_soon(self) -> None:
        self._sync_now.set()

    def close(self) -> None:
        self._is_closed = True
        self.sync_soon()
        self._syncer.join()
        os.close(self._file)
        os.close(self._lock)

    def _sync(self) -> None:
        synced, closed = self._size, False
        while not closed:
            self._sync_now.wait(SYNC_SECONDS)
            self._sync_now.clear()
            closed = self._is_closed
            if synced != self._size:
                synced = self._size
                with suppress(OSError):  # A full disk is reported by the next write.
                    os.fsync(self._file)


def _lock(folder: Path) -> int:
    # A viewer holds the lock for an instant, to see whether the run goes on.
    for pause in (0, 0.02, 0.2):
        time.sleep(pause)
        if (lock := try_lock(folder)) is not None:
            return lock
    raise UsageError(f"The run {folder.name} is being written by another fairtrial process.")


def _whole_lines(file: int) -> int:
    end = os.fstat(file).st_size
    while end:
        start = max(0, end - 2**16)
        if (newline := os.pread(file, end - start, start).rfind(b"\n")) >= 0:
            return start + newline + 1
        end = start
    return 0
