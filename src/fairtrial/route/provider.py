"""Where a model is served, and which variable holds its key."""

import os
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.secrets import Secret


class _Known(NamedTuple):
    key_variable: str
    url_variable: str
    usual_url: str


_KNOWN = {
    "anthropic": _Known("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "openai": _Known("OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "openrouter": _Known("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1"),
    "google": _Known("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
}
Family = Literal["anthropic", "openai", "gemini"]
_FAMILIES: dict[str, Family] = {
    "anthropic": "anthropic",
    "openai": "openai",
    "openrouter": "openai",
    "google": "gemini",
}

PROVIDERS = tuple(_KNOWN)
KEY_VARIABLES = tuple(known.key_variable for known in _KNOWN.values())
URL_VARIABLES = tuple(known.url_variable for known in _KNOWN.values())


class Provider(msgspec.Struct, frozen=True):
    name: str
    model: str
    """Empty when the program that calls it chooses the model."""
    wire: Family
    base_url: str
    """As that provider's SDK takes it: with /v1 for OpenAI, without a version for the others."""
    key: Secret
    key_is_optional: bool
    """A server at another address than the provider's own may need no key."""

    @property
    def is_openai_itself(self) -> bool:
        """Servers that imitate OpenAI often have Chat Completions only."""
        return self.base_url == _KNOWN["openai"].usual_url

    @property
    def is_at_usual_url(self) -> bool:
        return self.base_url == _KNOWN[self.name].usual_url

    @property
    def needs_key(self) -> bool:
        return not self.key_is_optional or bool(os.environ.get(self.key.variable))

    def describe(self) -> dict[str, str]:
        return {"model": self.model, "base URL": self.base_url}

    def client_url(self, route_url: str) -> str:
        """The route's address, as this provider's SDK takes it."""
        return f"{route_url}/v1" if self.wire == "openai" else route_url

    def client_variables(self, route_url: str, key: str) -> dict[str, str]:
        """What points this provider's SDK at the route."""
        known = _KNOWN[self.name]
        return {known.url_variable: self.client_url(route_url), known.key_variable: key}


def provider(name: str, model: object, base_url: str | None = None, key: Secret | None = None) -> Provider:
    if not isinstance(model, str) or not model.strip() or model.startswith("-"):
        raise UsageError(f"The model must be a name, not {model!r}.")
    return msgspec.structs.replace(any_model_of(name, base_url, key), model=model)


def any_model_of(name: str, base_url: str | None = None, key: Secret | None = None) -> Provider:
    if not isinstance(name, str) or name not in _KNOWN:
        raise UsageError(f"Unknown provider {name!r}. Use {', '.join(_KNOWN)}.{did_you_mean(str(name), _KNOWN)}")
    if key is not None and not isinstance(key, Secret):
        raise UsageError('api_key must be secret("VARIABLE"), so that the key stays out of your files.')
    known, family = _KNOWN[name], _FAMILIES[name]
    url = (base_url or os.environ.get(known.url_variable) or known.usual_url).rstrip("/")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        source = "base_url" if base_url else known.url_variable
        raise UsageError(f"{source} must be an http or https address with no user name or query.")
    if family != "openai":
        url = url.removesuffix("/v1").removesuffix("/v1beta")
    elif not parts.path:
        url += "/v1"
    return Provider(
        name=name,
        model="",
        wire=family,
        base_url=url,
        key=key or Secret(known.key_variable),
        key_is_optional=key is None and url != known.usual_url,
    )
