"""What the answer to an interrupt says about the tool calls that await it."""

from collections.abc import Mapping

_YES = ("yes", "y", "approve", "approved", "accept")
_NO = ("no", "n", "deny", "denied", "reject", "rejected", "decline", "declined")
_VERDICT_KEYS = ("approved", "approve", "confirmed", "confirm", "decision", "action", "type")


def approves(answer: object) -> bool:
    return answer is True or (isinstance(answer, str) and answer.strip().lower() in _YES)


def denies(answer: object) -> bool:
    """Only a plain no. Other text may be what a tool asked the user for."""
    if isinstance(answer, Mapping):
        return any(denies(answer.get(key)) for key in _VERDICT_KEYS)
    return answer is False or (isinstance(answer, str) and answer.strip().lower() in _NO)
