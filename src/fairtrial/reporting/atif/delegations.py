"""Finds the tool call that started each sub-agent. A trace does not name it."""

import re

from fairtrial.reporting.atif.callers import Callers
from fairtrial.reporting.atif.readings import texts_in
from fairtrial.reporting.atif.threads import Thread, Use

_DELEGATES = re.compile(r"agent|task|delegat|spawn|hand_?off", re.IGNORECASE)


def link_sub_agents(callers: Callers) -> None:
    """One whose call is not found becomes the main agent's, with no reference to it."""
    for position, child in enumerate(callers.sub_agents):
        parent, best, best_fit = callers.main, None, 0
        # Only an earlier conversation can have started it.
        for thread in [callers.main, *callers.sub_agents[:position]]:
            for use in _open_uses(thread, child):
                if (fit := _fit(use, child)) > best_fit:
                    parent, best, best_fit = thread, use, fit
        parent.children.append(child)
        if best:
            best.started = child


def _open_uses(thread: Thread, child: Thread) -> list[Use]:
    """The latest step's first, so that an earlier call with the same prompt, which failed, is passed over."""
    uses = []
    for draft in reversed(thread.drafts):
        if child.first and draft.at <= child.first.call.at:
            uses += [use for use in draft.uses if use.started is None]
    return uses


def _fit(use: Use, child: Thread) -> int:
    """The length of the longest argument that is the sub-agent's prompt or its name."""
    assert child.first
    given = use.asked.input
    arguments = given.values() if isinstance(given, dict) else [given]
    prompts = texts_in(child.first.told)
    delegates = _DELEGATES.search(use.asked.name)
    fit = 0
    for argument in arguments:
        if not isinstance(argument, str):
            continue
        # Any tool may have an argument, such as a path, that a prompt only mentions.
        is_mentioned = delegates and (argument == child.name or any(argument in prompt for prompt in prompts))
        if argument in prompts or is_mentioned:
            fit = max(fit, len(argument))
    return fit
