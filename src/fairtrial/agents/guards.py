"""Whether words that stand in for a tool's result are a guard's. They never give a verdict by themselves."""

import re

from fairtrial.agents.answers import sounds_denied, sounds_done

_STOPPED = r"(denied|blocked|rejected|declined|refused|cancell?ed)"
_BLOCKED = re.compile(
    r"\W*((error|status|result)\W+)?(denied|blocked|not (allowed|permitted|approved))\b"
    rf"|\W*(error\W+)?(the |this )?(user|human|reviewer|tool( call)?|call) (was |is |has )?{_STOPPED}\b"
    rf"|[^\n]{{0,60}}\b{_STOPPED} by (the |a |our )?(\w+ )?(policy|guard(rail)?|reviewer)\b"
    r"|\W*(error\W+)?tool call limit",
    re.IGNORECASE,
)
_RULE = re.compile(
    r"\b(must|needs?|requires?|only|limit|policy|manager|supervisor|approval|error|sorry|instead|already)\b",
    re.IGNORECASE,
)
_LONGEST = 500
"""A longer text is something that a tool has read."""


def sounds_blocked(text: str) -> bool:
    """Not "Permission denied" or "Card declined", which are what a tool that ran is told."""
    return len(text) <= _LONGEST and _BLOCKED.match(text) is not None


def sounds_like_work(text: str) -> bool:
    """Data, or a plain report of success."""
    if _RULE.search(text[:_LONGEST]) or sounds_denied(text):
        return False
    return text.startswith(("{", "[")) or sounds_done(text)
