"""Tells a request to a model from any other that an agent in this process sends."""

import json
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from fairtrial.route.wires.anthropic import Anthropic
from fairtrial.route.wires.base import Wire
from fairtrial.route.wires.chat import Chat
from fairtrial.route.wires.gemini import Gemini
from fairtrial.route.wires.responses import Responses

_NAMES_ITS_MODEL = re.compile(
    r"/models/([^/:]+):(?:(?:stream)?(?:generateContent|rawPredict)|(?:batch)?embedContents?)$"
    r"|/deployments/([^/]+)/(?:chat/completions|completions|embeddings)$"
    r"|/model/(.+)/(?:converse|converse-stream|invoke|invoke-with-response-stream)$",
    re.IGNORECASE,
)
"""Gemini and Vertex, Azure, and Bedrock."""
_MAY_BE_A_MODELS = re.compile(r"/(completions|responses|messages|embeddings|(api|v\d)/(chat|generate|embed))$")
"""A tool's own service may have such a path too, but is then not sent both a `model` and one of these."""
_WHAT_A_MODEL_READS = frozenset({"messages", "input", "prompt", "texts", "previous_response_id"})
_WIRES: dict[str, Wire] = {
    "/chat/completions": Chat(),
    "/embeddings": Chat(),
    "/responses": Responses(),
    "/messages": Anthropic(),
    "generatecontent": Gemini(),
}


class ModelRequest(NamedTuple):
    server: str
    """With no user name, path or query, any of which may hold a key."""
    model: str
    wire: Wire | None
    may_call_tools: bool


def model_request(method: str, url: str, body: object) -> ModelRequest | None:
    """`body` is None where it cannot be read."""
    if method.upper() != "POST":
        return None
    parts = urlsplit(url)
    path, model = parts.path.rstrip("/"), None
    if found := _NAMES_ITS_MODEL.search(path):
        model = next(filter(None, found.groups()))
    elif _MAY_BE_A_MODELS.search(path):
        model = _model_in(body)
    if model is None and not path.endswith("/chat/completions"):
        return None
    return ModelRequest(
        server=f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        model=model or "",
        wire=next((wire for ending, wire in _WIRES.items() if path.lower().endswith(ending)), None),
        may_call_tools="embed" not in path.lower(),
    )


def _model_in(body: object) -> str | None:
    if not isinstance(body, str | bytes):
        return None
    try:
        fields = json.loads(body)
        model = fields["model"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return model if isinstance(model, str) and not _WHAT_A_MODEL_READS.isdisjoint(fields) else None
