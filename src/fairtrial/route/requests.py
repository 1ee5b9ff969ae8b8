"""A request to a model, parsed once. Each request repeats the conversation so far, which is kept only once."""

import json
import marshal
from dataclasses import dataclass
from typing import Any

from fairtrial.route.provider import Provider
from fairtrial.route.wires.base import Json, Wire


@dataclass(frozen=True)
class Request:
    provider: Provider
    wire: Wire
    path: str
    """With its query, as a client of the route writes it."""
    headers: dict[str, str]
    fields: Json | None
    """None when the body is no JSON object."""

    @property
    def model(self) -> str:
        """An agent may call a second model for small jobs, at that model's price."""
        return self.wire.model(self.path, self.fields or {}) or self.provider.model

    @property
    def streams(self) -> bool:
        return self.wire.streams(self.path, self.fields or {})

    @property
    def is_aside(self) -> bool:
        """It only counts tokens, and no model runs."""
        return self._path_is("aside")

    @property
    def is_free(self) -> bool:
        return self._path_is("aside") or self._path_is("free")

    def _path_is(self, kind: str) -> bool:
        found = self.wire.paths.fullmatch(self.path.partition("?")[0])
        return bool(found and found.groupdict().get(kind))

    @property
    def url(self) -> str:
        if self.provider.wire == "openai":
            return self.provider.base_url + self.path.removeprefix("/v1")
        return self.provider.base_url + self.path


class RequestParser:
    """Equal fields and messages of one attempt's requests become one object."""

    def __init__(self) -> None:
        self._known: dict[bytes, Any] = {}

    def parse(self, body: bytes) -> Json | None:
        try:
            # Unlike msgspec, json takes the lone surrogates that JavaScript's cut strings have.
            fields = json.loads(body)
            if not isinstance(fields, dict):
                return None
            return {name: self._shared(value) for name, value in fields.items()}
        except (ValueError, RecursionError):
            return None

    def _shared(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._once(item) for item in value]
        return self._once(value)

    def _once(self, value: Any) -> Any:
        # Version 2 writes equal values as equal bytes, and is several times quicker than JSON.
        return self._known.setdefault(marshal.dumps(value, 2), value)
