"""The secret values that this process knows, and their masking."""

import base64
import json
import os
import re
import threading
from bisect import insort
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import msgspec

from fairtrial.core.errors import UsageError

MASK = "[masked]"
# Masking a shorter value would garble ordinary text and hide next to nothing.
SHORTEST = 4
SHORTEST_TORN = 12
ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.I)
_KEY_OF_DATA = re.compile(r"(^|_)(CACHE|PARTITION|PRIMARY|PROJECT|ROUTING|S3|SORT)_KEY$", re.I)
_WORD_OR_YEAR = re.compile(r"[a-z]{0,15}|[A-Z]{1,15}|\d{1,4}")
_PLACEHOLDERS = frozenset({"changeme", "development", "localhost", "password", "placeholder", "postgres", "production"})
"""To mask such a word would hide nothing, and change what a judge reads."""
_ESCAPED_SIGN = re.compile(r"(?<!\\)\\+(?:/|u00((?!22|5[cC])[2-7][0-9a-fA-F]))")
_AFTER_A_CUT = re.compile(r"(?<=\.\.\.)[\w+/=-]{8,200}")
_A_CUT = re.compile(r"""(['"`]?(?:\.\.\.|…))""")
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/:@\s]*:([^/@\s]{8,})@")

_spellings: list[str] = []
"""The longest first."""
_known: set[str] = set()
_remembering = threading.RLock()
# The project's environment files. They are never copied into a sandbox or sent to a worker.
env_files: set[Path] = set()


class Secret(msgspec.Struct, frozen=True, repr_omit_defaults=True):
    variable: str
    prefix: str = ""

    def reveal(self) -> str:
        value = os.environ.get(self.variable)
        if not value:
            raise UsageError(f"{self.variable} is not set. Export it, or put it in .env.")
        remember(value)
        return self.prefix + value


def as_text(value: str | Secret) -> str:
    return value.reveal() if isinstance(value, Secret) else value


def secret(variable: str, *, prefix: str = "") -> Secret:
    """The value of a host variable, read when the run starts and masked in all output.

    `prefix` is put before it, as "Bearer " is in a header.
    """
    if not isinstance(variable, str) or not variable:
        raise UsageError(f"secret() takes the name of a variable, not {type(variable).__name__}.")
    if not isinstance(prefix, str):
        raise UsageError(f"prefix must be text, not {type(prefix).__name__}.")
    return Secret(variable, prefix)


def looks_secret(variable: str) -> bool:
    return _SECRET_NAME.search(variable) is not None


def is_env_file(name: str) -> bool:
    return name.startswith(".env") or name.endswith(".env")


def remember(value: str) -> None:
    """Mask this value from now on, also where it is escaped or encoded."""
    if value in _known:
        return
    with _remembering:
        for spelling in spellings_of(value) - _known:
            _known.add(spelling)
            insort(_spellings, spelling, key=lambda each: -len(each))


def spellings_of(value: str) -> set[str]:
    if len(value) < SHORTEST:
        return set()
    encoded = base64.b64encode(os.fsencode(value)).decode()
    # The last base64 group depends on what follows the value, such as echo's newline.
    spellings = {value, json.dumps(value)[1:-1], repr(value)[1:-1], quote(os.fsencode(value), safe="")}
    # A tool's arguments are JSON inside JSON.
    spellings.add(json.dumps(json.dumps(value)[1:-1])[1:-1])
    # As Node prints a Buffer.
    spellings.add(os.fsencode(value).hex(" "))
    spellings.update(part for part in (encoded[:-4], *value.splitlines()) if len(part) >= 12)
    return spellings


def remember_environment() -> None:
    """In-process agents read their own keys, which nobody declared to us."""
    for name, value in os.environ.items():
        remember_variable(name, value)


def remember_variable(name: str, value: str, shortest: int = 12) -> None:
    if looks_secret(name) and len(value) >= shortest and not _is_ordinary(name, value):
        remember(value)
    remember_password_in(value)
    if name.lower().endswith("_proxy"):
        remember_proxy_login(value)


def _is_ordinary(name: str, value: str) -> bool:
    return is_key_of_data(name, value) or value.lower() in _PLACEHOLDERS or _is_a_path(value)


def is_key_of_data(name: str, value: str) -> bool:
    """A PRIMARY_KEY may name a column or open a database, so its value decides."""
    return bool(_KEY_OF_DATA.search(name)) and all(map(_WORD_OR_YEAR.fullmatch, re.split(r"[\W_]+", value)))


def _is_a_path(value: str) -> bool:
    """A key in base64 may begin with a slash too."""
    return os.path.isabs(value) and os.path.exists(os.path.dirname(value)) and (value.count("/") > 1 or "." in value)


def remember_password_in(value: str) -> None:
    """Of an address such as a database's. One that is a plain word would garble ordinary text."""
    if (found := _PASSWORD_IN_ADDRESS.search(value)) and not (found[1].isalpha() and found[1].islower()):
        remember(found[1])


def remember_proxy_login(address: str) -> None:
    """The name and the password together garble nothing, however plain the password is."""
    login = address.split("://", 1)[-1].rpartition("@")[0]
    if ":" in login:
        remember(login)
        remember(unquote(login))
        remember_password_in(f"://{login}@")


def count() -> int:
    """It grows whenever there is more to mask."""
    return len(_spellings)


def longest() -> int:
    return len(os.fsencode(_spellings[0])) if _spellings else 0


def mask(text: str) -> str:
    for spelling in _spellings:
        if spelling in text:
            text = text.replace(spelling, MASK)
    # Pydantic, for one, shortens a value in an error by leaving out its middle.
    if _spellings and "..." in text:
        text = _AFTER_A_CUT.sub(_masked_if_a_tail, text)
    # Chai and Node leave out its end.
    if _spellings and ("..." in text or "…" in text):
        text = _masked_before_cuts(text)
    # A highlighter such as grep's puts colour codes inside a value, and we strip those before we show it.
    if "\x1b" in text and (bare := ESCAPES.sub("", text)) != text and any(each in bare for each in _spellings):
        return mask(bare)
    if _spellings and (bare := with_plain_signs(text)) != text and any(each in bare for each in _spellings):
        return mask(bare)
    return text


def with_plain_signs(text: str) -> str:
    """PHP's JSON escapes a slash, and .NET's and Java's a plus or an equals sign. Tokens have all three."""
    if "\\/" not in text and "\\u00" not in text:
        return text
    return _ESCAPED_SIGN.sub(lambda found: chr(int(found[1], 16)) if found[1] else "/", text)


def _masked_if_a_tail(found: re.Match[str]) -> str:
    return MASK if any(spelling.endswith(found[0]) for spelling in _spellings) else found[0]


def _masked_before_cuts(text: str) -> str:
    if not any(spelling[:SHORTEST_TORN] in text for spelling in _spellings):
        return text
    *parts, last = _A_CUT.split(text)
    return "".join([*map(mask_torn, parts), last])


def mask_torn(value: Any) -> Any:
    """For the JSON of a reply that broke off, where a text may end in the first part of a secret."""
    if isinstance(value, dict):
        return {name: mask_torn(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(mask_torn, value))
    for spelling in _spellings if isinstance(value, str) else ():
        start = value.rfind(spelling[:SHORTEST_TORN], -len(spelling))
        if start >= 0 and spelling.startswith(value[start:]):
            return value[:start] + MASK
    return value


def mask_bytes(data: bytes) -> bytes:
    for spelling in _spellings:
        data = data.replace(os.fsencode(spelling), MASK.encode())
    return data
