"""Files in which a secret cannot be masked, because they are compressed."""

import re
import zlib

from fairtrial.core.secrets import longest, mask_bytes

MOST_INFLATED = 64 * 2**20
_ARCHIVE = re.compile(
    rb"PACK\0|# v\d git bundle\n|\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a"
    rb"|\x04\x22\x4d\x18|.{257}ustar[\0 ]",
    re.DOTALL,
)
"""Git's packs and bundles, gzip, zip, bzip2, xz, Zstandard, 7-Zip, RAR, LZ4, and tar, which may hold any of them."""
_OBJECT_HEADER = re.compile(rb"\Ablob \d+\0")


def must_be_withheld(content: bytes, had_secret: bool) -> bool:
    """A loose object of git's is looked into. An archive is not, so it is kept only if the sandbox had no secret."""
    if not longest():
        return False
    if _ARCHIVE.match(content):
        return had_secret
    inflated = _inflated(content)
    if inflated is None:
        return False
    if mask_bytes(inflated) != inflated:
        return True
    inside = _OBJECT_HEADER.sub(b"", inflated)
    is_unchecked = len(inflated) == MOST_INFLATED or _ARCHIVE.match(inside) or _inflated(inside) is not None
    return had_secret and bool(is_unchecked)


def _inflated(content: bytes) -> bytes | None:
    if not content.startswith(b"x"):
        return None
    try:
        return zlib.decompressobj().decompress(content, MOST_INFLATED) or None
    except zlib.error:
        return None
