"""When a provider is asked again."""

import os
import random
import time
from collections.abc import Mapping

LONGEST_WAIT = 120


def is_passing(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def rejects_account(status: int, body: str) -> bool:
    """The key is bad or its credit is gone, so every later attempt would end the same way."""
    signs = ("API_KEY_INVALID", "insufficient_quota", "credit balance is too low")
    return status in (401, 402, 403) or any(sign in body for sign in signs)


def wait_before_retry(tries: int, headers: Mapping[str, str]) -> float | None:
    """Seconds to wait after this many failed tries, or None to give up."""
    retries = os.environ.get("FAIRTRIAL_RETRIES", "")
    if tries > (int(retries) if retries.isdecimal() else 4):
        return None
    asked = _retry_after(headers.get("retry-after", ""))
    # The jitter keeps concurrent attempts from coming back together.
    backoff = min(30, 0.3 * 2.0 ** min(tries - 1, 10)) * random.SystemRandom().uniform(1, 1.25)
    return max(asked, backoff) if asked <= LONGEST_WAIT else None


def _retry_after(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        import email.utils

        date = email.utils.parsedate_tz(value)
        return email.utils.mktime_tz(date) - time.time() if date else 0
