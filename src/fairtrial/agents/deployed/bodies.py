"""The body of a reply as data: JSON, plain text, or the events of a stream."""

import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import aiohttp

LIMIT = 16 * 2**20
"""Bytes of one reply, after any compression is undone."""
_LINES_OF_JSON = re.compile(r"application/(x-)?(ndjson|jsonl|jsonlines|json-lines)")
_PAGE = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_LINE_BREAK = re.compile(rb"\r\n|\n|\r(?=[^\n])")


class Unreadable(Exception):
    """Its text reads on from the server's address."""


class Body(NamedTuple):
    data: Any
    is_stream: bool = False
    """Then `data` is the list of its events."""
    is_only_accepted: bool = False
    """Its status was 202, by which a server says that the work is still to be done."""


async def read_body(response: aiohttp.ClientResponse, is_last: Callable[[Any], bool]) -> Body:
    """A stream is read up to the event that `is_last`, since its server may keep the connection open."""
    if response.content_type == "text/event-stream":
        events = _server_sent_events(_lines(response))
    elif _LINES_OF_JSON.fullmatch(response.content_type):
        events = _lines_of_json(_lines(response))
    else:
        content = b"".join([chunk async for chunk in _chunks(response)])
        data = _whole(_decoded(content, response.charset), response.content_type)
        return Body(data, is_only_accepted=response.status == 202)
    found = []
    async for event in events:
        found.append(event)
        if is_last(event):
            break
    return Body(found, is_stream=True)


def _decoded(content: bytes, charset: str | None) -> str:
    try:
        return content.decode(charset or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise Unreadable(f"answered with bytes that are not text in {charset or 'UTF-8'}.") from None


def _whole(text: str, content_type: str) -> Any:
    if _PAGE.match(text) or (content_type == "text/html" and text.lstrip().startswith("<")):
        raise Unreadable("answered with a web page, perhaps one for logging in. Check the url and the headers.")
    if not text.strip():
        raise Unreadable("answered with an empty body. It must answer when the agent's turn is over, with its reply.")
    # Not every server names its JSON as such.
    if content_type.endswith("json") or text.lstrip().startswith("{"):
        return _parsed(text)
    return text


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"answered with JSON that is not valid: {error}") from None


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.content.iter_any():
        size += len(chunk)
        if size > LIMIT:
            raise Unreadable(f"answered with more than {LIMIT // 2**20} MiB, which is the limit for one reply.")
        yield chunk


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[str]:
    """The reader's own lines have a length limit."""
    begun = bytearray()
    async for chunk in _chunks(response):
        begun += chunk
        if b"\n" in chunk or b"\r" in chunk:
            *lines, rest = _LINE_BREAK.split(begun)
            begun = bytearray(rest)
            for line in lines:
                yield _decoded(line, None)
    yield _decoded(bytes(begun).rstrip(b"\r"), None)
    # It ends the last event, where the server has not.
    yield ""


async def _lines_of_json(lines: AsyncIterator[str]) -> AsyncIterator[Any]:
    async for line in lines:
        if line.strip():
            yield _parsed(line)


async def _server_sent_events(lines: AsyncIterator[str]) -> AsyncIterator[Any]:
    """Each is its data, or `{"event": ..., "data": ...}` if it has a name."""
    name, texts = "", []
    async for line in lines:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            texts.append(value.removeprefix(" "))
        elif not line:
            if texts == ["[DONE]"]:
                return
            if texts:
                data = _data_in("\n".join(texts))
                yield data if name in ("", "message") else {"event": name, "data": data}
            name, texts = "", []


def _data_in(text: str) -> Any:
    """A bare token such as 42 stays text."""
    if text.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
