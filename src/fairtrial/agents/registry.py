"""The agents that a name can stand for. The shell's completion loads this, so it imports no agent."""

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from fairtrial import agents
from fairtrial.core.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from fairtrial.agents.base import Agent
    from fairtrial.core.plugins import Plugin

NAMED_WITH_MODEL = tuple(name.replace("_", "-") for name in agents.CLIS)
NAMED_ALONE = ("reference", "noop")
BUILT_IN = (*NAMED_WITH_MODEL, *NAMED_ALONE)


def named_agent(name: str, **options: Any) -> "Agent":
    """The agent that `--agent NAME[:MODEL]` means: a built-in one, or one that an installed package adds."""
    if not isinstance(name, str):
        raise UsageError(f'An agent is named by text, such as "codex:MODEL", not by a {type(name).__name__}.')
    bare, _, model = name.partition(":")
    bare = bare.replace("_", "-")
    if bare in (NAMED_WITH_MODEL if model else NAMED_ALONE):
        make: Callable[..., Agent] = getattr(agents, bare.replace("-", "_"))
        return make(model, **options) if model else make(**options)

    from fairtrial.core import plugins

    if bare not in BUILT_IN and (plugin := plugins.find("agent", bare)):
        return _from_plugin(plugin, model, options)
    known = [*(f"{each}:MODEL" for each in NAMED_WITH_MODEL), *NAMED_ALONE]
    known += dict.fromkeys(each.name for each in plugins.installed("agent") if each.name not in BUILT_IN)
    raise UsageError(f"--agent takes {', '.join(known)}, not {name!r}.{did_you_mean(bare, known)}")


def _from_plugin(plugin: "Plugin", model: str, given: Mapping[str, Any]) -> "Agent":
    from fairtrial.agents.base import Agent

    options = {name: value for name, value in given.items() if name != "id"}
    arguments = [model] if model else []
    if (usage := usage_of(plugin)) == (plugin.name if model else f"{plugin.name}:MODEL"):
        raise UsageError(f"{plugin} {'takes no' if model else 'needs a'} model. Name it as {usage}.")
    # A copy, since the package may give the same object each time.
    agent = copy.copy(plugin.make(Agent, *arguments, **options))  # type: ignore[type-abstract]
    vars(agent).update(
        id=given.get("id") or ":".join([plugin.name, *arguments]),
        model=agent.model or model or None,
        plugin=plugin.identity(options),
    )
    return agent


def usage_of(plugin: "Plugin") -> str:
    """How it is named, going by its function's first parameter."""
    import inspect

    try:
        parameters = inspect.signature(plugin.load()).parameters.values()
    except ValueError:  # A compiled function may not tell.
        return f"{plugin.name}[:MODEL]"
    first = next((each for each in parameters if each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD)), None)
    if first is None:
        return plugin.name
    is_needed = first.default is first.empty and first.kind is not first.VAR_POSITIONAL
    return f"{plugin.name}:MODEL" if is_needed else f"{plugin.name}[:MODEL]"
