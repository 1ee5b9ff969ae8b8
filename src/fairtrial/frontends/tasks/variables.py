"""A task gets a variable of the host only when the user allows that name."""

import os
import re
from collections.abc import Collection, Mapping

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, looks_secret, remember_variable
from fairtrial.sandboxes.interpolation import expanded

# In task.toml only a whole value is a reference, so "$PATH:/opt" stays as it is.
_REFERENCE = re.compile(r"\$\{\w+(:-[^}]*)?\}")


class HostVariables:
    def __init__(self, allowed: Collection[str]) -> None:
        self._allowed = allowed

    def lookup(self, name: str, is_optional: bool) -> str | Secret | None:
        if name not in self._allowed:
            if is_optional:
                return None
            cure = f'pass --allow-env {name}, or allow_env=["{name}"]'
            raise UsageError(f"it asks for your variable {name}. To give it that, {cure}.")
        value = os.environ.get(name)
        if value is None and not is_optional:
            raise UsageError(f"it asks for {name}, which is not set. Export it, or put it in .env.")
        remember_variable(name, value or "")
        return Secret(name) if value and looks_secret(name) else value

    def resolved(self, env: Mapping[str, str]) -> dict[str, str | Secret]:
        return {name: expanded(text, self.lookup) if _REFERENCE.fullmatch(text) else text for name, text in env.items()}
