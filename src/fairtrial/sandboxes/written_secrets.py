"""Where set-up commands wrote a secret, so that it is still masked once its variable has another value."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from fairtrial.core.packed import must_be_withheld
from fairtrial.core.secrets import remember, spellings_of

_FILE = "secret-places.json"


class WrittenSecrets(msgspec.Struct):
    """It holds no value: a secret that the commands did not write is stored nowhere. Paths start at the build."""

    places: list[tuple[bytes, int, int]] = []
    """A path, a start and a length, once for each way in which a secret is spelt."""
    compressed: list[bytes] = []
    """Files that hold one where it cannot be masked."""


def note_written(built: Path, values: Iterable[str]) -> None:
    unfound = {os.fsencode(spelling) for value in values for spelling in spellings_of(value)}
    if not unfound:
        return
    written = WrittenSecrets()
    for path in built.rglob("*"):
        if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
            continue
        name, content = bytes(path.relative_to(built)), path.read_bytes()
        if must_be_withheld(content, had_secret=False):
            written.compressed.append(name)
        for spelling in [each for each in unfound if each in content]:
            written.places.append((name, content.index(spelling), len(spelling)))
            unfound.remove(spelling)
    (built / _FILE).write_bytes(msgspec.json.encode(written))


@cache
def recall_written(built: Path) -> WrittenSecrets | None:
    """Has them masked from now on. None if the commands were given no secret."""
    if not (built / _FILE).exists():
        return None
    written = msgspec.json.decode((built / _FILE).read_bytes(), type=WrittenSecrets)
    for name, start, length in written.places:
        remember(os.fsdecode((built / os.fsdecode(name)).read_bytes()[start : start + length]))
    return written
