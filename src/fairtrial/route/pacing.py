"""How fast the calls of all attempts go to one provider: freely at first, and then as fast as it allows."""

import asyncio
import bisect
import time
from collections import deque
from contextlib import suppress

from fairtrial.route.failures import Failure

SLOWEST_RATE = 0.05
FASTEST_RATE = 1000.0
"""In calls a second. Past this there is no pacing."""
SLOWDOWN = 0.8
SPEEDUP = 0.01
"""Times the number of calls accepted in a row. With SLOWDOWN, about one call in eight is refused at the limit."""
OUTAGE_SECONDS = 1.0
LONGEST_PROBE_GAP = 10.0
SHORT_WAIT = 2.0
"""A wait up to this long is for the refused call alone. Stopping all for it would waste what the provider allows."""
BROKEN_STREAM_MEMORY = 120.0


class Pace:
    """The policy alone. It is told the time, and never waits."""

    def __init__(self) -> None:
        self.has_answered = False
        self.last_failure: Failure | None = None
        self._rate: float | None = None
        self._in_a_row = 0
        self._slowed_at = self._held_until = self._last_sent = -float("inf")
        self._recent_sends: deque[float] = deque()
        self._recent_accepts: deque[float] = deque()
        self._failing: set[int] = set()
        """The calls that have failed since one was last accepted."""
        self._first_failed_at = self._last_failed_at = 0.0

    @property
    def is_down(self) -> bool:
        """One call that keeps failing may be at fault itself, so it holds no other back."""
        return len(self._failing) > 1 and self._last_failed_at - self._first_failed_at > OUTAGE_SECONDS

    def failing_for(self, now: float) -> float:
        return now - self._first_failed_at if self._failing else 0

    def next_send(self) -> float:
        gap = 1 / self._rate if self._rate else 0
        if self.is_down:
            # One call at a time finds out whether the provider is back.
            gap = max(gap, min(LONGEST_PROBE_GAP, (self._last_failed_at - self._first_failed_at) / 10))
        return max(self._held_until, self._last_sent + gap)

    def sent(self, now: float) -> None:
        self._last_sent = now
        self._recent_sends.append(now)
        _within_a_second(self._recent_sends, now)

    def accepted(self, sent_at: float, now: float) -> None:
        self.has_answered = True
        self._recent_accepts.append(now)
        _within_a_second(self._recent_accepts, now)
        # A call from before the failures began says nothing of how things are now.
        if sent_at >= self._first_failed_at:
            self._failing.clear()
        if self._rate and sent_at >= self._slowed_at:
            self._in_a_row += 1
            self._rate *= 1 + SPEEDUP * self._in_a_row
            if self._rate > FASTEST_RATE:
                self._rate = None

    def failed(self, call: int, failure: Failure, sent_at: float, now: float) -> None:
        if not self._failing:
            self._first_failed_at = now
        self._failing.add(call)
        self._last_failed_at, self.last_failure = now, failure
        if failure.kind != "rate limit":
            return
        if failure.asked_wait > SHORT_WAIT:
            self._held_until = max(self._held_until, now + failure.asked_wait)
        # The calls that were sent at the old rate are one piece of news, however many are refused.
        if sent_at >= self._slowed_at and not self.is_down:
            rate = self._rate or max(2, _within_a_second(self._recent_sends, now))
            proven = min(rate, _within_a_second(self._recent_accepts, now))
            self._rate = max(rate * SLOWDOWN, proven, SLOWEST_RATE)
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
