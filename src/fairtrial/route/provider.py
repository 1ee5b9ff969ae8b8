"""Where a model is served, and how to log in there."""

import os
import re
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from fairtrial.core.errors import UsageError, did_you_mean
from fairtrial.core.http_options import Headers, checked_headers, secrets_in
from fairtrial.core.secrets import Secret
from fairtrial.route.logins import CHATGPT, CLAUDE_SUBSCRIPTION, GATEWAY_TOKEN, Login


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
_CHATGPT_URL = "https://chatgpt.com/backend-api/codex"
_OTHER_PROVIDERS = re.compile(r"amazon-bedrock|google-vertex.*|github-copilot|openai-codex|azure-.+|opencode")
"""As OpenCode and pi name them."""

PROVIDERS = tuple(_KNOWN)
KEY_VARIABLES = tuple(known.key_variable for known in _KNOWN.values())
TOKEN_VARIABLES = (GATEWAY_TOKEN.variable, CLAUDE_SUBSCRIPTION.variable)
URL_VARIABLES = tuple(known.url_variable for known in _KNOWN.values())


class Provider(msgspec.Struct, frozen=True):
    name: str
    model: str
    """Empty when the program that calls it chooses the model."""
    wire: Family
    base_url: str
    """As that provider's SDK takes it: with /v1 for OpenAI, without a version for the others."""
    logins: tuple[Login, ...]
    """The first that is set is used."""
    key_is_optional: bool
    """A server at another address than the provider's own may need no key."""
    headers: Headers = ()

    @property
    def key(self) -> Login:
        for login in self.logins:
            if login.is_set:
                return login
        return replace(self.logins[0], if_missing=self._other_logins())

    def _other_logins(self) -> str:
        if CLAUDE_SUBSCRIPTION in self.logins:
            return f"A subscription needs {CLAUDE_SUBSCRIPTION.variable} in its place, from `claude setup-token`."
        if GATEWAY_TOKEN in self.logins and CLAUDE_SUBSCRIPTION.is_set:
            return f"{CLAUDE_SUBSCRIPTION.variable} is for Claude Code alone."
        return ""

    def cure_for_rejection(self) -> str:
        key = self.key
        if not key.is_set:
            return f"No key was sent, since {key.variable} is not set. {key.if_missing}".strip()
        cure = f"Check {key.variable}, and its account's credit and limits. {key.if_rejected}".strip()
        others = [login.variable for login in self.logins if login.is_set and login != key]
        return f"{cure} Unset it to use {others[0]}." if others else cure

    @property
    def secrets(self) -> list[Secret]:
        """All that its calls need."""
        return [*([self.key] if self.needs_key else []), *secrets_in(self.headers)]

    def also_taking(self, login: Login) -> "Provider":
        return replace(self, logins=(*self.logins, login))

    def through_chatgpt(self, base_url: str | None) -> "Provider":
        """Not at OPENAI_BASE_URL, which names a server for keys."""
        url = self.base_url if base_url else _CHATGPT_URL
        return replace(self, base_url=url, logins=(CHATGPT,), key_is_optional=False)

    @property
    def is_openai_itself(self) -> bool:
        """Servers that imitate OpenAI often have Chat Completions only."""
        return self.base_url == _KNOWN["openai"].usual_url

    @property
    def is_at_usual_url(self) -> bool:
        return self.base_url == _KNOWN[self.name].usual_url

    @property
    def is_on_this_machine(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1")

    @property
    def needs_key(self) -> bool:
        return not self.key_is_optional or self.key.is_set

    def describe(self) -> dict[str, str]:
        described = {"model": self.model, "base URL": self.base_url}
        if self.headers:
            described["headers"] = repr(self.headers)
        return described

    def client_url(self, route_url: str) -> str:
        """The route's address, as this provider's SDK takes it."""
        return f"{route_url}/v1" if self.wire == "openai" else route_url

    def client_variables(self, route_url: str, key: str) -> dict[str, str]:
        """What points this provider's SDK at the route."""
        known = _KNOWN[self.name]
        return {known.url_variable: self.client_url(route_url), known.key_variable: key}


def split_model(model: str, base_url: str | None) -> tuple[str, str]:
    """The provider and the model's name there, for an agent that serves several."""
    prefix, *rest = re.split("[/:]", str(model), maxsplit=1)
    if prefix in _KNOWN and rest:
        return prefix, rest[0]
    if prefix.startswith("claude"):
        return "anthropic", model
    if prefix.startswith("gemini"):
        return "google", model
    # A server that imitates OpenAI may have a model such as meta-llama/Llama-4. OpenAI itself has none.
    if f"{prefix}/" in str(model) and (
        _OTHER_PROVIDERS.fullmatch(prefix) or any_model_of("openai", base_url).is_openai_itself
    ):
        raise UsageError(
            f"fairtrial cannot reach the provider {prefix!r}. It has {', '.join(_KNOWN)}. "
            f"For a gateway that speaks one of their APIs, write openai/{model} or the like, and give base_url=."
        )
    return "openai", model


def provider(
    name: str, model: object, base_url: str | None = None, key: Secret | None = None, headers: object = None
) -> Provider:
    if not isinstance(model, str) or not model.strip() or model.startswith("-"):
        raise UsageError(f"The model must be a name, not {model!r}.")
    return replace(any_model_of(name, base_url, key, headers), model=model)


def any_model_of(name: str, base_url: str | None = None, key: Secret | None = None, headers: object = None) -> Provider:
    if not isinstance(name, str) or name not in _KNOWN:
        raise UsageError(f"Unknown provider {name!r}. Use {', '.join(_KNOWN)}.{did_you_mean(str(name), _KNOWN)}")
    if key is not None and not isinstance(key, Secret):
        raise UsageError('api_key must be secret("VARIABLE"), so that the key stays out of your files.')
    if not isinstance(base_url, str | None):
        raise UsageError(f"base_url must be text, not {type(base_url).__name__}. A key goes into api_key= or headers=.")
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
    logins: tuple[Login, ...] = (Login(key.variable, key.prefix) if key else Login(known.key_variable),)
    if name == "anthropic" and key is None:
        logins += (GATEWAY_TOKEN,)
    return Provider(
        name=name,
        model="",
        wire=family,
        base_url=url,
        logins=logins,
        key_is_optional=key is None and url != known.usual_url,
        headers=checked_headers(headers or {}),
    )
