"""Lays our settings and the user's over those that the environment has put into the sandbox's home."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from fairtrial.agents.placement import append_to, replace_in_home
from fairtrial.core.errors import InfraError
from fairtrial.core.text import one_line
from fairtrial.sandboxes.box import Box

Settings = Mapping[str, Any]
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_COMMAND_LINES = ("args", "command", "notify")
"""Lists under these keys are the words of one command, so two of them cannot be joined."""


class Whole(dict[str, Any]):
    """It takes the place of what it is laid over."""


def merged(*layers: Settings) -> dict[str, Any]:
    """Tables merge by key, lists are joined, and any other value is the last layer's."""
    result: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            under = result.get(key)
            if isinstance(under, dict) and isinstance(value, dict) and not isinstance(value, Whole):
                value = merged(under, value)
            elif isinstance(under, list) and isinstance(value, list) and key not in _COMMAND_LINES:
                value = under + [item for item in value if item not in under]
            result[key] = value
    return result


def leaves(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no table, or that replaces one whole, by its dotted name."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and not isinstance(value, Whole):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


async def merge_into(box: Box, file: str, settings: Settings, defaults: Settings) -> Settings:
    """`file` is in the home. What it holds already outranks the `defaults`, and is returned."""
    path = f"{box.home}/{file}"
    try:
        present = _parsed(file, (await box.read_bytes(path) or b"").decode("utf-8-sig"))
        await replace_in_home(box, file, _written(file, merged(defaults, present, settings)).encode())
    except (ValueError, RecursionError, OSError) as error:
        why = f"The agent's settings cannot be added to the environment's ~/{file}: {one_line(str(error), 300)}"
        raise InfraError(why, cause="environment") from None
    return present


async def settings_in_workspace(box: Box, file: str) -> Settings:
    """A repository's own, which outrank those in the home. The agent gets that file as it is written."""
    try:
        text = (await box.read_bytes(f"{box.workspace}/{file}") or b"").decode("utf-8-sig")
        settings = _parsed(file, text)
        if settings:
            # Qwen Code passes over the whole file if it is more than JSON with comments, as with a trailing comma.
            json.loads(_STRING_OR_COMMENT.sub(_blank_if_comment, text))
        return settings
    except (ValueError, RecursionError, OSError) as error:
        why = f"The workspace's {file} cannot be read: {one_line(str(error), 300)}"
        raise InfraError(why, cause="environment") from None


def _blank_if_comment(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith('"') else re.sub(".", " ", found[0])


async def add_text(box: Box, file: str, text: str) -> None:
    """Settings are merged into the file that the environment has put there. Other text is appended."""
    if not file.endswith((".json", ".toml")) or not await box.read_bytes(f"{box.home}/{file}"):
        return await append_to(box, file, text)
    try:
        settings = _parsed(file, text)
    except ValueError as error:
        raise InfraError(f"The agent's ~/{file} cannot be read: {one_line(str(error), 300)}", cause="agent") from None
    await merge_into(box, file, settings, defaults={})


def _parsed(file: str, text: str) -> Settings:
    if not text.strip():
        return {}
    if file.endswith(".toml"):
        import tomllib

        return tomllib.loads(text)
    # Several agents allow comments and trailing commas.
    import json5

    settings = json5.loads(text)
    if not isinstance(settings, dict):
        raise ValueError("it holds no JSON object")
    return settings


def _written(file: str, settings: Settings) -> str:
    if file.endswith(".toml"):
        import tomli_w

        return tomli_w.dumps(settings)
    return json.dumps(settings, indent=2)
