"""How fast the calls of all attempts go to one provider: freely at first, and then as fast as it allows."""

import asyncio
import bisect
import itertools
import time
from collections import Counter, deque
from contextlib import suppress

from fairtrial.route.failures import Failure

SLOWEST_RATE = 0.05
FASTEST_RATE = 1000.0
"""In calls a second. Past this there is no pacing."""
FIRST_RATE = 10.0
"""The least that pacing starts from, so that a few slow attempts are not held back for long by one refusal."""
SLOWDOWN = 0.85
DEEPEST_SLOWDOWN = 0.5
"""For one run of refusals. A long one means that a window is closed, and says little of the rate once it opens."""
SPEEDUP = 0.01
"""Times the number of calls accepted in a row. At the limit, a fifth to a half of the tries are refused."""
GAP_AFTER_REFUSAL = 0.25
"""Of the usual gap. A refused call has used none of the allowance, so the next need not wait a whole turn."""
QUICK_RETRIES = 2
OUTAGE_SECONDS = 1.0
LONGEST_PROBE_GAP = 10.0
SHORT_WAIT = 2.0
"""A wait up to this long is for the refused call alone. Stopping all for it would waste what the provider allows."""
TRIES_IN_PLACE = 4
"""After these a call goes to the back of the queue. One that can never succeed would take every turn."""
TIMES_PASSED_BY = {"outage": 2, "rate limit": 8}
"""A call that goes on failing while others succeed is at fault itself, and its failures say nothing of the provider."""
BROKEN_STREAM_MEMORY = 120.0
LOOK_SECONDS = 0.5
"""How often a waiting call looks whether it is still wanted."""
call_numbers = itertools.count()


class Pace:
    """The policy alone. It is told the time, and never waits."""

    def __init__(self) -> None:
        self.was_reached = False
        self.last_failure: Failure | None = None
        self._rate: float | None = None
        self._lowest_rate: float | None = None
        """That the present run of refusals may lead to."""
        self._in_a_row = 0
        self._slowed_at = self._held_until = self._last_sent = self._last_refused = -float("inf")
        self._recent_sends: deque[float] = deque()
        self._recent_accepts: deque[float] = deque()
        self._failing: set[int] = set()
        """The calls that have failed since one was last accepted."""
        self._passed_by: Counter[int] = Counter()
        self._first_failed_at = self._last_failed_at = self._lowest_since = 0.0
        self._refused_in_a_row = 0

    @property
    def is_down(self) -> bool:
        """One call that keeps failing may be at fault itself, so it holds no other back."""
        return len(self._failing) > 1 and self._last_failed_at - self._first_failed_at > OUTAGE_SECONDS

    def failing_for(self, now: float) -> float:
        return now - self._first_failed_at if self._failing else 0

    def next_send(self) -> float:
        gap = 1 / self._rate if self._rate else 0
        if self._last_refused == self._last_sent and self._refused_in_a_row <= QUICK_RETRIES:
            gap *= GAP_AFTER_REFUSAL
        if self.is_down:
            # One call at a time finds out whether the provider is back.
            gap = max(gap, min(LONGEST_PROBE_GAP, (self._last_failed_at - self._first_failed_at) / 10))
        return max(self._held_until, self._last_sent + gap)

    def sent(self, now: float) -> None:
        if self._last_refused != self._last_sent:
            self._refused_in_a_row = 0
        self._last_sent = now
        self._recent_sends.append(now)
        _within_a_second(self._recent_sends, now)

    def accepted(self, sent_at: float, now: float) -> None:
        self._recent_accepts.append(now)
        _within_a_second(self._recent_accepts, now)
        if sent_at >= self._lowest_since:
            self._lowest_rate = None
        # A call from before the failures began says nothing of an outage, but a limit is still letting calls through.
        is_limited = self.last_failure is not None and self.last_failure.kind == "rate limit"
        if is_limited or sent_at >= self._first_failed_at:
            self._passed_by.update(self._failing)
            self._failing.clear()
        if self._rate and sent_at >= self._slowed_at:
            self._in_a_row += 1
            self._rate *= 1 + SPEEDUP * self._in_a_row
            if self._rate > FASTEST_RATE:
                self._rate = None

    def failed(self, call: int, failure: Failure, sent_at: float, now: float) -> None:
        if failure.kind == "rate limit":
            self._last_refused = sent_at
            self._refused_in_a_row += 1
        if self._passed_by[call] >= TIMES_PASSED_BY[failure.kind]:
            return
        if not self._failing:
            self._first_failed_at = now
        self._failing.add(call)
        self._last_failed_at, self.last_failure = now, failure
        if failure.kind != "rate limit":
            return
        if failure.asked_wait > SHORT_WAIT:
            self._held_until = max(self._held_until, now + failure.asked_wait)
        # The calls that were sent at the old rate are one piece of news, however many are refused.
        if sent_at >= self._slowed_at:
            self._slow_down(now)

    def _slow_down(self, now: float) -> None:
        rate = self._rate or max(FIRST_RATE, _within_a_second(self._recent_sends, now))
        if self._lowest_rate is None:
            self._lowest_rate, self._lowest_since = max(rate * DEEPEST_SLOWDOWN, SLOWEST_RATE), now
        proven = min(rate, _within_a_second(self._recent_accepts, now))
        self._rate = max(rate * SLOWDOWN, proven, self._lowest_rate)
        self._slowed_at, self._in_a_row = now, 0


def _within_a_second(times: deque[float], now: float) -> int:
    while times and times[0] < now - 1:
        times.popleft()
    return len(times)


class Pacer:
    """The queue in front of one provider. The oldest call goes first, also when it is tried again."""

    def __init__(self) -> None:
        self.pace = Pace()
        self._stream_broke_at = -float("inf")
        self._queue: list[tuple[int, asyncio.Event]] = []

    @property
    def is_free(self) -> bool:
        return not self._queue and self.pace.next_send() <= time.monotonic()

    @property
    def breaks_streams(self) -> bool:
        return time.monotonic() - self._stream_broke_at < BROKEN_STREAM_MEMORY

    def stream_broke(self) -> None:
        self._stream_broke_at = time.monotonic()

    def accepted(self, sent_at: float) -> None:
        self.pace.accepted(sent_at, time.monotonic())
        self._wake_first()

    async def wait_for_turn(self, call: int, seconds: float) -> bool:
        """False when these seconds have passed, and the turn has not come."""
        place = (call, asyncio.Event())
        bisect.insort(self._queue, place)
        try:
            async with asyncio.timeout(seconds):
                while self._queue[0] is not place or self.pace.next_send() > time.monotonic():
                    await self._wait_for_change(place)
            return True
        except TimeoutError:
            return False
        finally:
            self._queue.remove(place)
            self._wake_first()

    async def _wait_for_change(self, place: tuple[int, asyncio.Event]) -> None:
        delay = None
        if self._queue[0] is place:
            delay = self.pace.next_send() - time.monotonic()
        place[1].clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(delay):
                await place[1].wait()

    def _wake_first(self) -> None:
        if self._queue:
            self._queue[0][1].set()
