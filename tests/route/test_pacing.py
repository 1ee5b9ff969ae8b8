"""The pacing policy against simulated rate limits. No time passes, and every draw is seeded."""

import heapq
import itertools
import math
import random
from collections import deque
from dataclasses import dataclass, field

import pytest

from fairtrial.route.failures import Failure
from fairtrial.route.pacing import TRIES_IN_PLACE, Pace
from fairtrial.route.patience import Patience

TRIP = 0.02
"""How long a refusal takes to come back."""


class Bucket:
    def __init__(self, calls, seconds, size=None):
        self.rate, self.size = calls / seconds, size or calls
        self._tokens, self._at = self.size, 0

    def wait(self, now):
        """0 admits the call."""
        self._tokens, self._at = min(self.size, self._tokens + (now - self._at) * self.rate), now
        if self._tokens < 1:
            return (1 - self._tokens) / self.rate
        self._tokens -= 1
        return 0


class Window:
    def __init__(self, calls, seconds):
        self.rate, self.size, self._seconds = calls / seconds, calls, seconds
        self._number, self._used = 0, 0

    def wait(self, now):
        if now // self._seconds != self._number:
            self._number, self._used = now // self._seconds, 0
        self._used += 1
        return 0 if self._used <= self.size else self._seconds - now % self._seconds


class Sliding:
    def __init__(self, calls, seconds):
        self.rate, self.size, self._seconds = calls / seconds, calls, seconds
        self._admitted = deque(maxlen=calls)

    def wait(self, now):
        if len(self._admitted) == self.size and self._admitted[0] + self._seconds > now:
            return self._admitted[0] + self._seconds - now
        self._admitted.append(now)
        return 0


class Storm:
    def __init__(self, seconds):
        self._seconds = seconds

    def wait(self, now):
        return max(0, self._seconds - now)


@dataclass(order=True)
class Call:
    place: int
    number: int
    patience: Patience = field(compare=False)


class Simulation:
    """Calls go as the route sends them: oldest first, when the pace allows, and again after their pause."""

    def __init__(self, limiter, *, calls=200, at_once=50, latency=0.05, says_when=False, seed=0, doomed=()):
        self.now, self.refused, self.done, self.given_up = 0.0, 0, [], []
        self._limiter, self._latency, self._says_when, self._doomed = limiter, latency, says_when, doomed
        self._random, self._pace = random.Random(seed), Pace()
        self._pace.was_reached = True
        self._numbers, self._places = iter(range(calls)), itertools.count()
        self._events, self._queue = [], []
        for _ in range(at_once):
            self._at(self._random.uniform(0, 0.1), self._start)
        while self._events or self._queue:
            self._step()

    def _at(self, time, action, *arguments):
        heapq.heappush(self._events, (time, next(self._places), action, arguments))

    def _step(self):
        turn = max(self.now, self._pace.next_send()) if self._queue else math.inf
        if self._events and self._events[0][0] <= turn:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        else:
            self.now = turn
            self._send(heapq.heappop(self._queue))

    def _start(self):
        if (number := next(self._numbers, None)) is not None:
            heapq.heappush(self._queue, Call(next(self._places), number, Patience(self._pace, self.now, self._random)))

    def _send(self, call):
        self._pace.sent(self.now)
        if call.number in self._doomed:
            self._at(self.now + TRIP, self._fail, call, self.now, Failure("outage", ""))
        elif wait := self._limiter.wait(self.now):
            failure = Failure("rate limit", "", math.ceil(wait) if self._says_when else 0)
            self._at(self.now + TRIP, self._fail, call, self.now, failure)
        else:
            self._at(self.now + self._latency * self._random.uniform(0.5, 1.5), self._answer, self.now)

    def _answer(self, sent_at):
        self._pace.accepted(sent_at, self.now)
        self.done.append(self.now)
        self._start()

    def _fail(self, call, sent_at, failure):
        self.refused += 1
        self._pace.failed(call.number, failure, sent_at, self.now)
        if giving_up := call.patience.after(failure, sent_at, self.now):
            self.given_up.append((self.now, giving_up.stops_run))
            if not giving_up.stops_run:
                self._start()
            return
        if call.patience.failures >= TRIES_IN_PLACE:
            call.place = next(self._places)
        self._at(self.now + call.patience.pause(failure), heapq.heappush, self._queue, call)


@pytest.fixture(autouse=True)
def usual_patience(monkeypatch):
    monkeypatch.delenv("FAIRTRIAL_PATIENCE", raising=False)
    monkeypatch.delenv("FAIRTRIAL_RETRIES", raising=False)


@pytest.mark.parametrize("says_when", [False, True])
@pytest.mark.parametrize("kind", [Bucket, Window, Sliding])
@pytest.mark.parametrize(
    ("calls", "seconds", "latency"), [(10, 1, 0.05), (10, 1, 1), (50, 60, 0.05), (50, 60, 10), (5, 60, 2)]
)
def test_a_limit_is_used_nearly_in_full_and_no_call_is_lost(kind, calls, seconds, latency, says_when):
    for seed in range(5):
        limiter = kind(calls, seconds)
        run = Simulation(limiter, latency=latency, says_when=says_when, seed=seed)
        assert len(run.done) == 200
        assert 200 / (run.now - latency) >= 0.88 * limiter.rate
        assert run.refused <= (120 if seconds == 1 else 400)


@pytest.mark.parametrize("says_when", [False, True])
@pytest.mark.parametrize("kind", [Bucket, Window])
def test_200_calls_at_10_a_second_leave_time_for_starting_up(kind, says_when):
    assert max(Simulation(kind(10, 1), says_when=says_when, seed=seed).now for seed in range(20)) < 21


def test_a_limit_that_allows_no_burst_is_still_mostly_used():
    assert Simulation(Bucket(10, 1, size=1)).now < 20 / 0.85


@pytest.mark.parametrize("at_once", [1, 50])
def test_the_pace_picks_up_after_a_storm(at_once):
    run = Simulation(Storm(20), at_once=at_once)
    assert len(run.done) == 200
    assert run.now < 20 + 200 * 0.05 / at_once + 8


def test_calls_that_can_never_succeed_hold_no_others_back():
    run = Simulation(Storm(0), calls=100, at_once=6, latency=20, doomed=range(5))
    assert len(run.done) == 95
    assert [stops_run for _, stops_run in run.given_up] == [False] * 5


@pytest.mark.parametrize("at_once", [1, 8])
def test_a_provider_that_is_down_for_good_stops_the_run_after_one_wait(at_once):
    run = Simulation(Storm(0), at_once=at_once, doomed=range(200))
    assert 300 < min(at for at, stops_run in run.given_up if stops_run) < 350
    assert len(run.given_up) <= at_once + 1
