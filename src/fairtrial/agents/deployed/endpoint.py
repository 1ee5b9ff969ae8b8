"""The address and the headers of a deployed agent."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from fairtrial.core.http_options import checked_headers, checked_url, revealed_headers, revealed_url, secrets_in
from fairtrial.core.secrets import Secret, mask

SESSION = "{session_id}"


class Endpoint:
    def __init__(self, url: str | Secret, headers: Mapping[str, str | Secret] | None) -> None:
        self._url, self._headers = checked_url(url), checked_headers({} if headers is None else headers)
        self.secrets = secrets_in((("url", self._url), *self._headers))
        self.host = "http" if isinstance(url, Secret) else str(urlsplit(url).hostname)

    def url(self, session_id: str) -> str:
        return revealed_url(self._url).replace(SESSION, session_id)

    def headers(self, session_id: str) -> dict[str, str]:
        return {name: text.replace(SESSION, session_id) for name, text in revealed_headers(self._headers).items()}

    def __str__(self) -> str:
        """With no query, which may hold a key that we do not know."""
        url = self._url
        return mask((url if isinstance(url, str) else f"{url.prefix}${url.variable}").partition("?")[0])
