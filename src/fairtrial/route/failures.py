"""What a provider's error means. Providers and their gateways borrow each other's codes, so all share this file."""

import re
import time
from collections.abc import Mapping
from typing import Literal, NamedTuple

Kind = Literal["rate limit", "outage", "account", "no such model", "overflow", "refusal", "rejected"]

_ACCOUNT = re.compile(
    r"API_KEY_INVALID|insufficient_quota|billing_hard_limit|billing_error|credit balance is too low"
    r"|spend_limit_reached|reached your specified .{0,30}usage limits|authentication_error|invalid_api_key"
    r"|\bbudget_exceeded\b|(key|budget) limit exceeded|API usage limits|usage_limit_reached|usage_not_included"
    r"|(organi[sz]ation|account|workspace|project) (has been|is|was) (disabled|deactivated|suspended|not active)"
    r"|organi[sz]ation must be verified|location is not supported|unsupported_country|FAILED_PRECONDITION",
    re.IGNORECASE,
)
_OVERFLOW = re.compile(
    r"prompt is too long|input is too long|context_length_exceeded|exceed_context_size|maximum context length"
    r"|exceeds? .{0,30}context (window|size|limit|length)|input token count .{0,30}exceeds|request_too_large",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"content_policy|content_filter|cyber_policy|usage policy|\bflagged\b|content filtering policy", re.IGNORECASE
)
_BLOCKED_PROMPT = re.compile(r"flagged|moderation|request blocked|prompt injection", re.IGNORECASE)
_MISSING_ITEM = re.compile(
    r"previous.response|(item|file|container|conversation) with id|endpoints found that support", re.IGNORECASE
)
"""A 404 for something that one request names or needs, and not for the model."""
_MESSAGE_START = r"""(^|["'](message|error|raw|detail|code|type)\\?["']: ?\\?["'])([\w./]+(:| -) )*"""
"""Further on, a message may quote the request. A gateway puts names such as that of its exception in front."""
_BAD_KEY = re.compile(
    _MESSAGE_START + r"((incorrect|invalid|missing) api[ -]?key|api key (has )?expired|insufficient (balance|credits))",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    _MESSAGE_START + r"(model_decommissioned|DeploymentNotFound|invalid_model\b|\S+ is not a valid model"
    r"|(invalid|unknown|unsupported|no such) model( name| id|[:.]| ['`\\])|the provided model identifier is invalid"
    r"|(the )?model( \S+)? (is |was |does )?not (exist|found)|the model \S+ has been (decommissioned|retired))",
    re.IGNORECASE,
)
"""Many servers say so, and that a key is bad, with a 400."""
_UPSTREAM_TROUBLE = re.compile(
    _MESSAGE_START + r"(upstream (connect|request timeout)|bad gateway|service unavailable|overloaded"
    r"|(the )?model (unloaded|has crashed|is (still |currently )?loading)|no healthy (upstream|deployment))",
    re.IGNORECASE,
)
"""A gateway may pass this on with a 400."""
_WRONG_ADDRESS = (301, 302, 303, 307, 308, 403, 404, 405)
_RATE_LIMIT = re.compile(r"rate_limit|RESOURCE_EXHAUSTED|too_many_requests|slow_down", re.IGNORECASE)
_QUOTED_REQUEST = re.compile(r"""(?s)\\?["'](input|body|flagged_input|failed_generation)\\?["']: ?.*""")
"""A server that finds a request invalid may end its error with that request, in which any sign may be."""
_QUOTED_NAME = re.compile(r"""\b(function|tool|property|parameter|field):? \\?['"`][\w.-]+""", re.IGNORECASE)
"""The user's own name for something, which may be any word."""
_PASSING = (408, 409, 424, 425, 498, 499)
"""Bedrock answers 424 when its model fails, and Groq 498 when it has no capacity."""
_CODE = re.compile(r'"code": ?"?([45]\d\d)\b')
_ASKED_WAIT = re.compile(r'(?:"retryDelay": ?"|try again in |retry in )(?:(\d+)m(?=\d))?(\d+(?:\.\d+)?)(ms|s)\b', re.I)


class Failure(NamedTuple):
    kind: Kind
    what: str
    """Reads on from the provider's address."""
    asked_wait: float = 0

    @property
    def is_passing(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.kind in ("rate limit", "outage")

    @property
    def is_providers(self) -> bool:
        """An overflowed context and a refusal come of what the agent sent."""
        return self.kind not in ("overflow", "refusal")

    @property
    def stops_run(self) -> bool:
        return self.kind in ("account", "no such model")


def kind_of(status: int | None, body: str) -> Kind:
    """`status` is None for an error that came inside a reply with status 200."""
    body = _QUOTED_NAME.sub("", _QUOTED_REQUEST.sub("", body))
    if status is None and (code := _CODE.search(body)):
        status = int(code[1])
    # OpenRouter answers 402 while the calls under way might use up the credit.
    if "in_flight_budget" in body:
        return "rate limit"
    # This one comes first, since it quotes the prompt, in which any other sign may be.
    if status == 403 and _BLOCKED_PROMPT.search(body):
        return "refusal"
    if status in (401, 402) or _ACCOUNT.search(body) or _BAD_KEY.search(body):
        return "account"
    if status == 429 or (status in (None, 403) and _RATE_LIMIT.search(body)):
        return "rate limit"
    if status == 413 or _OVERFLOW.search(body):
        return "overflow"
    if status in (None, 400, 403) and _REFUSAL.search(body):
        return "refusal"
    if status == 404 and _MISSING_ITEM.search(body):
        return "rejected"
    if status in _WRONG_ADDRESS or "model_not_found" in body or (status is None and "not_found_error" in body):
        return "no such model"
    if status is not None and (status in _PASSING or status >= 500):
        return "outage"
    if _UPSTREAM_TROUBLE.search(body):
        return "outage"
    if _UNKNOWN_MODEL.search(body):
        return "no such model"
    return "outage" if status is None and "invalid_request" not in body else "rejected"


def asked_wait(headers: Mapping[str, str], body: str) -> float:
    """The seconds that the provider asks for, in a header or in its message."""
    after = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(r"\d+(\.\d+)?", after):
        return float(after)
    if after:
        import email.utils

        if date := email.utils.parsedate_tz(after):
            return max(0, email.utils.mktime_tz(date) - time.time())
    if found := _ASKED_WAIT.search(body):
        minutes, number, unit = found.groups()
        return 60 * int(minutes or 0) + float(number) / (1000 if unit == "ms" else 1)
    return 0
