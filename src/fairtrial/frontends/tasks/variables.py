"""A task gets a variable of the host only when the user allows that name."""

import os
import re
from collections.abc import Collection, Mapping

from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret, remember_variable
from fairtrial.sandboxes.interpolation import expanded, of_the_host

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
        return of_the_host(name)

    def resolved(self, env: Mapping[str, str]) -> dict[str, str | Secret]:
        resolved: dict[str, str | Secret] = dict(env)
        for name, text in env.items():
            if _REFERENCE.fullmatch(text):
                value = expanded(text, self.lookup)
                # The task's own name for it may be the one that tells of a key.
                if isinstance(value, str) and value not in text:
                    remember_variable(name, value)
                resolved[name] = expanded(text, self.lookup)
        return resolved
