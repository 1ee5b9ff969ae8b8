"""What the answer to an interrupt, and the words that follow it, say about the tool calls that awaited it."""

import re
from collections.abc import Mapping
from typing import Literal

from fairtrial.core.errors import UsageError

_YES = ("yes", "y", "approve", "approved", "accept")
_AGREES = re.compile(
    r"(\W*(y|yes|yep|yeah|ok(ay)?|sure|fine|true|lgtm|approved?|accept(ed)?|confirm(ed)?|allow(ed)?|agreed?|proceed"
    r"|continue|go( ahead| on| for it)?|do( it| so)?|(looks|sounds) good|no (problem|worries)|please|thanks|thank you"
    r"|i|it|oui|ja|s[ií]|sim|да|はい|是|好)\b){1,8}\W*",
    re.IGNORECASE,
)
"""The whole answer."""
_BEGINS_WITH_YES = re.compile(
    r"\W*((yes|yep|yeah|yup|go ahead|i (approve|agree|confirm))\b"
    r"|(please,? )?(sure( thing)?|fine|lgtm|approved?|accepted|confirm(ed)?|agreed|proceed|do it|(looks|sounds) good"
    r"|absolutely|certainly|of course|correct|no (problem|worries))\s*([,.!:;\u2013\u2014-]|$))",
    re.IGNORECASE,
)
_QUALIFIES = re.compile(
    r"\?|n['\u2019]t\b|\b(but|only|just|if|unless|except|however|(al)?though|instead|rather|actually|provid(ed|ing)"
    r"|assuming|as long as|condition|subject to|without|minus|half|part(ial(ly)?|ly)?|less|up to|at most|max(imum)?"
    r"|make (it|that|sure)|first|after|before|until|once|when|later|tomorrow|maybe|second thoughts?"
    r"|no(?! (problem|worries))|not|nope|never(mind)?|nothing|cannot|dont|wrong)\b",
    re.IGNORECASE,
)
_CALLS_OFF = re.compile(
    r"\b(cancel|stop|abort|skip|deny|denied|reject|declin|refus|disagree|wait|hold|leave|keep|forget|ignore|drop|chang)",
    re.IGNORECASE,
)
"""Unless that is what the tool does, as in "Yes, cancel it" for `cancel_order`."""
_BEGINS_WITH_NO = re.compile(r"\W*(no|nope|nah|not|never|(absolutely|certainly|of course) not)\b", re.IGNORECASE)
_NO_OBJECTION = re.compile(
    r"\W*(no|not( an?)?|do not|don't) (problem|worr|objection|issue|need to ask|mind|hesitate|sure|know)", re.IGNORECASE
)
_MAY_AGREE = re.compile(
    r"\b(yes|yep|yeah|yup|ok(ay)?|sure|fine|good|approved?|accept(ed)?|confirm(ed)?|agreed?|proceed|go ahead|do it"
    r"|al(l )?right|go for it|ship it|carry on|by all means|why not|green light|affirmative|authori[sz]ed?|granted)\b"
    r"|\A\W*(great|perfect|cool|awesome|excellent|definitely|indeed|right|k|aye)\s*([,.!]|$)|[👍✅👌]",
    re.IGNORECASE,
)
_BEFORE_AN_ORDER = re.compile(r"\A(\W*(please|kindly|just|then|do|you (can|may)|i want you to)\b)*\W*", re.IGNORECASE)
_CONTENT = re.compile(r"\b(is|'s) (correct|right)\b|\b(great|perfect|exactly|works|go for it|please do)\W*$", re.I)
_ENDS_WITH_YES = re.compile(r"[,.;]\s*(go ahead|approved|proceed|do it)\W*$", re.IGNORECASE)
_ONLY_POLITE = re.compile(r"(\W*(please|thanks|thank you|i|it)\b)+\W*", re.IGNORECASE)
_ASKS_THE_USER = re.compile(r"(^|[\W_])(ask|human|question|clarif|choose|pick|(user|get|request)_?(user_)?input)", re.I)
_NO = re.compile(
    r"\s*((no?|nope|non|nein|nee|nej|não|nie|нет)\s*([,.!:;-]|$)|いいえ|不要|不行|否|아니"
    r"|(please,? )?(deny|denied|reject(ed)?|declined?|do not|don't)\b|(abort|cancel|ignore|skip|stop)\W*$)",
    re.IGNORECASE,
)
_VERDICT_KEYS = ("approved", "approve", "confirmed", "confirm", "decision", "decisions", "action", "type")
_MORE_YES_KEYS = ("ok", "accept", "accepted", "allow", "allowed", "proceed", "answer", "response", "status")
_NEGATION = r"\b(?:no|not|never|nothing|cannot|unable)\b|n't\b"
_DENIED = re.compile(r"den(y|ied)|declin|reject|refus", re.IGNORECASE)
_REFUSED = re.compile(rf"{_NEGATION}|{_DENIED.pattern}|kept", re.IGNORECASE)
_STOPPED = re.compile(r"cancel|abort|skip|block", re.IGNORECASE)
"""These are also what tools do, as in "Order 17 cancelled"."""
_OF_THE_CALL = re.compile(
    r"\b(user|human|tool|call|operation|action|request|it)\b|\A\W*(ok\W+)?\w+\W*\Z", re.IGNORECASE
)
_SUCCESS = (
    r"\b(?:processed|executed|issued|refunded|paid|charged|transferred|sent|deleted|removed|created|updated|booked)\b"
)
_VAGUE_SUCCESS = re.compile(r"\b(ok|done|all set|succe\w+|completed)\b", re.IGNORECASE)
"""These also go with a denial, as in "OK, cancelled it"."""
_NEGATED_SUCCESS = re.compile(rf"(?:{_NEGATION})[^.,;]{{0,40}}?{_SUCCESS}|{_SUCCESS}\W{{1,4}}false", re.IGNORECASE)
_NOT_APPROVED = re.compile(r"""\b(approved|confirmed|allowed|accepted)["']?\s*[:=]\s*false\b""", re.IGNORECASE)
_BY_ANOTHER = re.compile(
    r"\b(card|bank|issuer)( was| has been)? (declin|reject|refus)\w+|(declin|reject|refus)\w+ by (the )?(bank|issuer)",
    re.IGNORECASE,
)
"""What a tool that did run is told."""
_WILL_NOT = re.compile(
    r"\b(i|we)( (won't|can't|cannot|didn't|haven't|(will|did|have) not)|('m| am|'re| are) (not|unable))\b"
    r"|\b(not|never) (approved|allowed)\b|\bkept\b",
    re.IGNORECASE,
)
_ACKNOWLEDGES = re.compile(r"(\W*(ok(ay)?|understood|alright|all right|got it|no problem)\b){1,3}\W*", re.IGNORECASE)
_READ_LENGTH = 1000


def _is_bare_yes(answer: object) -> bool:
    return answer is True or (isinstance(answer, str) and answer.strip().lower() in _YES)


def approves(answer: object, tool: str) -> bool:
    """For an adapter that must itself run the call or deny it. A doubtful yes is not guessed at."""
    if isinstance(answer, bool):
        return answer
    if isinstance(answer, str):
        if agrees(answer, tool):
            return True
        is_no = (denies(answer) or _BEGINS_WITH_NO.match(answer)) and not _NO_OBJECTION.match(answer)
        if is_no and not _ENDS_WITH_YES.search(answer):
            return False
        # Any other text is feedback, unless there may be a yes in it, as in "Refund it" for `refund_order`.
        first_word = _BEFORE_AN_ORDER.sub("", answer).lower().partition(" ")[0]
        is_the_order = first_word.strip(".!") in tool.lower().split("_")
        sounds_content = _CONTENT.search(answer) and not _QUALIFIES.search(answer)
        if not (_MAY_AGREE.search(answer) or _NO_OBJECTION.match(answer) or is_the_order or sounds_content):
            return False
    elif isinstance(answer, Mapping):
        if denies(answer):
            return False
        # A yes for another tool is none for this one.
        if any(agrees(answer.get(key)) for key in _VERDICT_KEYS):
            return True
    raise UsageError(
        f"{tool} awaits approval, and {answer!r} is neither a plain yes nor a plain no. "
        'Answer with True or False, or give a reason after "No, ".'
    )


def agrees(answer: object, tool: str = "") -> bool:
    """A yes in any usual form."""
    if isinstance(answer, Mapping):
        if answer.get("type") == "edit":
            return True
        verdicts = [answer[key] for key in _VERDICT_KEYS + _MORE_YES_KEYS if key in answer]
        return agrees(verdicts or list(answer.values()))
    if isinstance(answer, list):
        return bool(answer) and all(map(agrees, answer))
    if isinstance(answer, str):
        return _is_yes(answer, tool)
    return isinstance(answer, int) and answer == 1


def _is_yes(text: str, tool: str) -> bool:
    if _AGREES.fullmatch(text):
        return not _ONLY_POLITE.fullmatch(text)
    # "OK" may only acknowledge, so an order with the tool's own verb must follow it.
    order = re.fullmatch(r"(?i)\W*ok(?:ay)?\W+(\w+) (it|that|them)\W*(please\W*)?", text)
    begins_with_yes = _BEGINS_WITH_YES.match(text) or (order and order[1].lower() == tool.lower().split("_")[0])
    if not begins_with_yes or _QUALIFIES.search(text):
        return False
    return all(word.lower() in tool.lower() for word in _CALLS_OFF.findall(text))


def denies(answer: object) -> bool:
    """Only what begins with a plain no. Other text may be what a tool asked the user for."""
    if isinstance(answer, Mapping):
        return any(denies(answer.get(key)) for key in _VERDICT_KEYS)
    if isinstance(answer, list):
        return bool(answer) and all(map(denies, answer))
    return answer is False or (isinstance(answer, str) and _NO.match(answer) is not None)


# These read prose, which can mislead. So they never prove that a denied call ran: they only withhold a verdict.


def sounds_done(text: str) -> bool:
    text = text[:_READ_LENGTH]
    if re.search(_SUCCESS, _NEGATED_SUCCESS.sub("", text), re.IGNORECASE):
        return True
    return _VAGUE_SUCCESS.search(text) is not None and not (_REFUSED.search(text) or _STOPPED.search(text))


def sounds_denied(text: str, tool: str = "") -> bool:
    """A word of the tool's own name proves nothing: `reject_claim` says "rejected" when it has run."""
    text = _BY_ANOTHER.sub("", text[:_READ_LENGTH])
    words = [found[0] for found in _REFUSED.finditer(text)]
    words += [found[0] for found in _NOT_APPROVED.finditer(text)]
    name_start = tool.lower()[:5]
    if _OF_THE_CALL.search(text) or (name_start and name_start in text.lower()):
        words += _STOPPED.findall(text)
    return any(len(word) < 4 or word.lower() not in tool.lower() for word in words) and not sounds_done(text)


def says_undone(text: str, tool: str) -> bool:
    """Of what an agent tells its user, where a "no" or a "not" may be about anything."""
    text = text[:_READ_LENGTH].replace("\u2019", "'")
    is_plain = any(each.search(text) for each in (_WILL_NOT, _NEGATED_SUCCESS, _DENIED, _STOPPED))
    return is_plain and sounds_denied(text, tool)


def says_done(text: str) -> bool:
    text = text[:_READ_LENGTH]
    return re.search(_SUCCESS, text, re.IGNORECASE) is not None and not _REFUSED.search(text)


def only_acknowledges(text: str) -> bool:
    return _ACKNOWLEDGES.fullmatch(text[:_READ_LENGTH]) is not None


def is_feedback(answer: object, tool: str, result: str) -> bool:
    """Whether a call's result is the user's own text, for a tool that is not there to ask for it."""
    texts = answer.values() if isinstance(answer, Mapping) else [answer]
    return bool(result) and result in texts and not _ASKS_THE_USER.search(tool)


def ending_after(answer: object, tool: str, result: str) -> Literal["denied", "done", "unknown"]:
    """Of a call that waited for this answer, and then had a result. A denial takes a plain one to prove."""
    if _is_bare_yes(answer):
        return "done"
    if denies(answer):
        return "denied" if sounds_denied(result, tool) else "unknown"
    own_words = result[:_READ_LENGTH]
    if isinstance(answer, str) and len(answer) > 3:
        own_words = own_words.replace(answer, "")
    if _DENIED.search(own_words) or (_STOPPED.search(own_words) and sounds_denied(own_words, tool)):
        return "unknown"
    # A tool that is there to ask has done its work with any answer.
    if agrees(answer, tool) or _ASKS_THE_USER.search(tool):
        return "done"
    # The answer may be a no that we cannot read.
    return "done" if says_done(own_words) else "unknown"
