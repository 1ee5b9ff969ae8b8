"""How the route proves who it is to a provider: with a key, a gateway's token or a subscription."""

import base64
import json
import os
import time
from pathlib import Path

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, remember

WRONG_KEY = "this is not the attempt's placeholder key."
"""What the gateway answers to a program in the sandbox."""


class Login(Secret, frozen=True):
    is_bearer: bool = False
    """It goes into the Authorization header, whichever one the API's own keys go into."""
    if_missing: str = ""
    if_rejected: str = ""

    @property
    def is_set(self) -> bool:
        return bool(os.environ.get(self.variable))

    def reveal(self) -> str:
        try:
            return super().reveal()
        except UsageError as error:
            raise UsageError(f"{error} {self.if_missing}".strip()) from None

    def more_headers(self) -> dict[str, str]:
        return {}


GATEWAY_TOKEN = Login("ANTHROPIC_AUTH_TOKEN", is_bearer=True)
CLAUDE_SUBSCRIPTION = Login(
    "CLAUDE_CODE_OAUTH_TOKEN", is_bearer=True, if_rejected="`claude setup-token` makes a new one."
)


class ChatGptLogin(Login, frozen=True):
    """What `codex login` has stored. It is read for each call and never renewed, since a refresh token works once."""

    @property
    def is_set(self) -> bool:
        return True

    def reveal(self) -> str:
        token = self._stored("access_token")
        remember(token)
        if _expiry_of(token) < time.time():
            raise UsageError(f"The ChatGPT login in {_codex_file()} has expired. {self.if_rejected}")
        return token

    def more_headers(self) -> dict[str, str]:
        return {"chatgpt-account-id": self._stored("account_id")}

    def _stored(self, name: str) -> str:
        try:
            value = json.loads(_codex_file().read_bytes())["tokens"][name]
        except (OSError, ValueError, LookupError, TypeError):
            value = None
        if not value or not isinstance(value, str):
            cure = 'Run `codex login`, with cli_auth_credentials_store = "file" in its config.toml.'
            raise UsageError(f"{_codex_file()} holds no ChatGPT login. {cure}")
        return value


CHATGPT = ChatGptLogin("the ChatGPT login", is_bearer=True, if_rejected="Run `codex login` to renew it.")


def _codex_file() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "auth.json")


def _expiry_of(token: str) -> float:
    """It is a JWT. Where that cannot be read, the server will tell."""
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError):
        return float("inf")
