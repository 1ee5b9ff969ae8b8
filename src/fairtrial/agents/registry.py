"""The built-in agents that the command line can name. The shell's completion loads this, so it imports no agent."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fairtrial import agents
from fairtrial.core.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from fairtrial.agents.base import Agent

NAMED_WITH_MODEL = tuple(name.replace("_", "-") for name in agents.CLIS)
NAMED_ALONE = ("reference", "noop")


def named_agent(text: str) -> "Agent":
    """From `NAME` or `NAME:MODEL`."""
    name, _, model = text.partition(":")
    name = name.replace("_", "-")
    if name not in (NAMED_WITH_MODEL if model else NAMED_ALONE):
        known = [*(f"{each}:MODEL" for each in NAMED_WITH_MODEL), *NAMED_ALONE]
        raise UsageError(f"--agent takes {', '.join(known)}, not {text!r}.{did_you_mean(name, known)}")
    make: Callable[..., Agent] = getattr(agents, name.replace("-", "_"))
    return make(model) if model else make()
