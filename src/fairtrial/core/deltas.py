"""Keeps the many versions of one file in little more room than one of them takes."""

from fairtrial.core.diffs import FileChange

WORTHWHILE = range(2**12, 2**25)
"""The sizes of the files that are kept as a delta. Zstandard finds no match across a longer distance."""


def delta_between(old: bytes, new: bytes) -> bytes:
    import zstandard

    bits = (len(old) + len(new)).bit_length()
    # With the usual table, all but the end of `old` would be forgotten.
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=bits, hash_log=bits - 4)
    known = zstandard.ZstdCompressionDict(old, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
    compressed = zstandard.ZstdCompressor(dict_data=known, compression_params=parameters).compress(new)
    # The result may still own a buffer as large as `new`.
    return bytes(memoryview(compressed))


def _applied(old: bytes, delta: bytes) -> bytes:
    import zstandard

    known = zstandard.ZstdCompressionDict(old, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
    try:
        return zstandard.ZstdDecompressor(dict_data=known).decompress(delta)
    except zstandard.ZstdError as error:
        raise EOFError(f"a delta is damaged: {error}") from None


class Revision(FileChange, kw_only=True):
    """A change whose content is made from an earlier one's. Reading them in order holds one version at a time."""

    earlier: FileChange
    delta: bytes
    whole: bytes | None = None

    @property  # type: ignore[misc]
    def content(self) -> bytes:  # type: ignore[override]
        if (whole := self.whole) is not None:
            return whole
        deltas: list[bytes] = []
        start: FileChange = self
        while isinstance(start, Revision) and start.whole is None:
            deltas.append(start.delta)
            start = start.earlier
        whole = start.content or b""
        for delta in reversed(deltas):
            whole = _applied(whole, delta)
        self.whole = whole
        if isinstance(start, Revision):
            start.whole = None
        return whole

    @property
    def lacks_content(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"FileChange(path={self.path!r}, status={self.status!r})"


def revision(change: FileChange, earlier: FileChange, delta: bytes) -> Revision:
    if isinstance(earlier, Revision) and change.content is not None:
        earlier.whole = None
    return Revision(
        path=change.path,
        status=change.status,
        kind=change.kind,
        mode=change.mode,
        patch=change.patch,
        before=change.before,
        after=change.after,
        earlier=earlier,
        delta=delta,
        whole=change.content,
    )
