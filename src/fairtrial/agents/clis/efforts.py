"""Which reasoning efforts a model can be sent. An agent would drop or change any other in silence."""

import re
from collections.abc import Sequence

from fairtrial.core.errors import UsageError, did_you_mean

OPENAI_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
GEMINI_LEVELS = ("minimal", "low", "medium", "high")


def takes_budget(model: str) -> bool:
    """Claude up to 4.5 and Gemini 2.5 are told how many tokens to think for. Later models are told a level."""
    return bool(re.search(r"claude-3|claude-[a-z]+-4([.-][015])?(?![.-]?\d\b)|gemini-2\.5", model))


def claude_levels(model: str) -> tuple[str, ...]:
    if re.search(r"claude-opus-4[.-]5", model):
        return ("low", "medium", "high")
    if takes_budget(model):
        return ()
    if re.search(r"claude-[a-z]+-4[.-]6", model):
        return ("low", "medium", "high", "max")
    return ("low", "medium", "high", "xhigh", "max")


def check_effort(effort: object, known: Sequence[str], agent: str, model: str) -> None:
    if effort is None or effort in known:
        return
    if not known:
        raise UsageError(f"{agent} sends no effort to {model}. Leave effort out, or use a newer model.")
    hint = did_you_mean(str(effort).lower(), known)
    raise UsageError(f"{agent} has no effort {effort!r} for {model}. Use {', '.join(known)}.{hint}")
