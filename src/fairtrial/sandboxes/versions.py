"""What is at one path at one moment."""

import hashlib
import stat
from pathlib import Path

import msgspec

from fairtrial.core.diffs import Kind

DIGEST_LIMIT = 2 * 2**30
"""How many bytes one look at the workspace hashes. A sparse file of any size is made in an instant."""


class Version(msgspec.Struct, gc=False):
    kind: Kind
    mode: int
    size: int
    digest: str | None = None
    """None when it could not be read."""
    content: bytes | None = None
    source: str | None = None
    """The file of the host that has its content."""

    def read(self) -> bytes | None:
        if self.source and self.digest:
            return Path(self.source).read_bytes()
        return self.content

    @property
    def git_mode(self) -> str:
        """Of all permissions, git knows only whether a file may be run."""
        if self.kind == "link":
            return "120000"
        return "100755" if self.mode & stat.S_IXUSR else "100644"

    def is_like(self, other: "Version | None") -> bool:
        """In all but its content."""
        return other is not None and (self.kind, self.mode, self.size) == (other.kind, other.mode, other.size)

    def equals(self, other: "Version | None") -> bool:
        return other is not None and self.is_like(other) and self.digest is not None and self.digest == other.digest


def version_of(mode: int, size: int) -> Version | None:
    """None for a socket, a FIFO or a device, which is how an overlay marks a deletion."""
    if stat.S_ISDIR(mode):
        return Version("folder", mode & 0o777, 0, digest="")
    if stat.S_ISLNK(mode):
        return Version("link", 0o777, size)
    if stat.S_ISREG(mode):
        return Version("file", mode & 0o777, size)
    return None


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
