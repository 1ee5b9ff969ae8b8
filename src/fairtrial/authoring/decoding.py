"""Text files that users bring."""

import json

from fairtrial.core.errors import UsageError


def decoded(data: bytes, name: object, encoding: str | None = None, advice: str = "") -> str:
    try:
        return data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name}:{line}: this is not {error.encoding} text. Save the file as UTF-8{advice}.") from None
