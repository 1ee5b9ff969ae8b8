"""A change that is laid over each evaluation's own environment."""

import copy
from typing import Unpack

from fairtrial.core.errors import UsageError
from fairtrial.sandboxes.environment import Environment, Parts
from fairtrial.sandboxes.search_paths import stacked


class Overlay:
    """It takes what an `Environment` takes. `setup` and `rules` follow the environment's, and the rest wins by name."""

    def __init__(self, name: str, **parts: Unpack[Parts]) -> None:
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise UsageError(f"An overlay needs a name on one line, not {name!r}.")
        self.name, self.parts = name, Environment(name, **parts)
        self._laid: dict[Environment, Environment] = {}

    def __repr__(self) -> str:
        return f"Overlay({self.name!r})"

    def over(self, environment: Environment) -> Environment:
        """The same object each time, so that it is built once."""
        if environment not in self._laid:
            laid, top = copy.copy(environment), self.parts
            laid.name = f"{environment.name}+{self.name}"
            laid.files = {dest: each for dest, each in environment.files.items() if dest not in top.files} | top.files
            laid.setup = environment.setup + top.setup
            laid.rule_sources = environment.rule_sources + top.rule_sources
            laid.rules = "\n\n".join(filter(None, [environment.rules, top.rules]))
            laid.env = stacked(environment.env, top.env)
            laid.skills = environment.skills | top.skills
            laid.mcp = environment.mcp | top.mcp
            laid.services = environment.services | top.services
            if top.mcp:
                laid.place = top.place
            self._laid[environment] = laid
        return self._laid[environment]
