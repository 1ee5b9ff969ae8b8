"""Where a model is served, and which variable holds its key."""

import os
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.secrets import Secret

Wire = Literal["anthropic", "openai", "gemini"]

# The wire format, the key's variable, the address's variable and the usual address.
_KNOWN: dict[str, tuple[Wire, str, str, str]] = {
    "anthropic": ("anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": ("openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "openrouter": ("openai", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1"),
    "google": (
        "gemini",
        "GEMINI_API_KEY",
        "GOOGLE_GEMINI_BASE_URL",
        "https://generativelanguage.googleapis.com",
    ),
}
PROVIDERS = tuple(_KNOWN)
KEY_VARIABLES = tuple(known[1] for known in _KNOWN.values())
URL_VARIABLES = tuple(known[2] for known in _KNOWN.values())


@dataclass(frozen=True)
class Provider:
    name: str
    model: str
    wire: Wire
    base_url: str
    """As that provider's SDK takes it: with /v1 for OpenAI, without a version for the others."""
    key: Secret

    @property
    def is_openai_itself(self) -> bool:
        """Servers that imitate OpenAI often have Chat Completions only."""
        return self.base_url == _KNOWN["openai"][3]

    def describe(self) -> dict[str, str]:
        return {"model": self.model, "base URL": self.base_url}


def provider(name: str, model: object, base_url: str | None = None, key: Secret | None = None) -> Provider:
    if name not in _KNOWN:
        raise UsageError(f"Unknown provider {name!r}. Use {', '.join(_KNOWN)}.{did_you_mean(name, _KNOWN)}")
    if not isinstance(model, str) or not model.strip() or model.startswith("-"):
        raise UsageError(f"The model must be a name, not {model!r}.")
    wire, key_variable, url_variable, usual_url = _KNOWN[name]
    url = (base_url or os.environ.get(url_variable) or usual_url).rstrip("/")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        source = "base_url" if base_url else url_variable
        raise UsageError(f"{source} must be an http or https address with no user name or query.")
    if wire == "openai":
        url += "" if parts.path else "/v1"
    else:
        url = url.removesuffix("/v1").removesuffix("/v1beta")
    return Provider(name, model, wire, url, key or Secret(key_variable))
