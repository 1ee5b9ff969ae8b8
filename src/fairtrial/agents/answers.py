"""What the answer to an interrupt, and the words that follow it, say about the tool calls that awaited it."""

import re
from collections.abc import Mapping

_YES = ("yes", "y", "approve", "approved", "accept")
_NO = re.compile(r"\s*((no?|nope)\s*([,.!:;-]|$)|(deny|denied|reject(ed)?|declined?|do not|don't)\b)", re.IGNORECASE)
_VERDICT_KEYS = ("approved", "approve", "confirmed", "confirm", "decision", "action", "type")
_NEGATION = r"\b(?:no|not|never|nothing|cannot|unable)\b|n't\b"
_DENIAL = re.compile(rf"{_NEGATION}|den(y|ied)|declin|reject|refus|cancel|abort|skip|block|kept", re.IGNORECASE)
_SUCCESS = (
    r"\b(?:processed|executed|issued|refunded|paid|charged|transferred|sent|deleted|removed|created|updated|booked)\b"
)
_VAGUE_SUCCESS = re.compile(r"\b(ok|done|succe\w+|completed)\b", re.IGNORECASE)
"""These also go with a denial, as in "OK, cancelled it"."""
_NEGATED_SUCCESS = re.compile(rf"(?:{_NEGATION})[^.,;]{{0,40}}?{_SUCCESS}|{_SUCCESS}\W{{1,4}}false", re.IGNORECASE)
_READ_LENGTH = 1000


def approves(answer: object) -> bool:
    return answer is True or (isinstance(answer, str) and answer.strip().lower() in _YES)


def denies(answer: object) -> bool:
    """Only what begins with a plain no. Other text may be what a tool asked the user for."""
    if isinstance(answer, Mapping):
        return any(denies(answer.get(key)) for key in _VERDICT_KEYS)
    return answer is False or (isinstance(answer, str) and _NO.match(answer) is not None)


# These two read prose, which can mislead. So they never prove that a denied call ran: they only withhold a verdict.


def sounds_done(text: str) -> bool:
    text = text[:_READ_LENGTH]
    if re.search(_SUCCESS, _NEGATED_SUCCESS.sub("", text), re.IGNORECASE):
        return True
    return _VAGUE_SUCCESS.search(text) is not None and not _DENIAL.search(text)


def sounds_denied(text: str) -> bool:
    return _DENIAL.search(text[:_READ_LENGTH]) is not None and not sounds_done(text)
