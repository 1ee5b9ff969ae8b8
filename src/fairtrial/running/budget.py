"""A run's totals against its limits. Dollars and tokens span the whole run. Attempts and time are of one sitting."""

import time

from fairtrial.core.durations import spell
from fairtrial.core.text import plural
from fairtrial.core.turns import Usage
from fairtrial.records.format import Limits

_NO_LIMITS = Limits()


class Totals:
    def __init__(self, limits: Limits, spent: Usage) -> None:
        self.limits = limits
        self.attempts = 0
        self.usage = spent
        self._began = time.monotonic()

    def out_of_money(self) -> str | None:
        usd, tokens = self.limits.usd, self.limits.tokens
        if usd and self.usage and self.usage.usd is None:
            return (
                "The dollar budget cannot be kept, since the agent reported tokens that have no known price. "
                "Have it return Usage(..., model=NAME) or Usage(..., usd=COST), or use --max-tokens."
            )
        if usd and (self.usage.usd or 0) >= usd - 1e-12:
            return f"The budget of ${usd:g} is reached: ${self.usage.usd:.4g} is spent."
        if tokens and self.usage.total_tokens >= tokens:
            return f"The budget of {plural(tokens, 'token')} is reached: {self.usage.total_tokens:,} are spent."
        return None

    def out_of_time(self) -> str | None:
        limit = self.limits.seconds
        return (
            f"The budget of {spell(limit)} is reached." if limit and time.monotonic() - self._began >= limit else None
        )

    def refusal(self) -> str | None:
        """Why no further attempt may start."""
        if self.limits == _NO_LIMITS:
            return None
        if self.limits.attempts and self.attempts >= self.limits.attempts:
            return f"The budget of {plural(self.limits.attempts, 'attempt')} is reached."
        return self.out_of_time() or self.out_of_money()
