"""The judge's verdicts in one attempt. A replay takes the recorded one for a request that is the same."""

import json
from collections import Counter
from collections.abc import Mapping

from fairtrial.core.secrets import mask
from fairtrial.core.text import clip
from fairtrial.core.trees import digest
from fairtrial.judging.judge import JudgeRequest, Verdict
from fairtrial.records.format import StoredVerdict

LONGEST_REASON = 2**14


class Verdicts:
    def __init__(self, recorded: Mapping[str, StoredVerdict]) -> None:
        self._recorded = recorded
        self._times_asked: Counter[str] = Counter()

    def next_key(self, request: JudgeRequest) -> str:
        """A body that asks again wants a second opinion, so each asking has a key of its own."""
        key = digest(json.dumps([mask(request.question), list(request.evidence.items())]))
        self._times_asked[key] += 1
        return f"{key}-{self._times_asked[key]}"

    def recorded(self, key: str, request: JudgeRequest) -> Verdict | None:
        stored = self._recorded.get(key)
        if stored is None:
            return None
        score = float(stored.passed) if stored.score is None else stored.score
        return Verdict(stored.passed, stored.reason, request.question, score)


def as_stored(verdict: Verdict) -> StoredVerdict:
    return StoredVerdict(verdict.passed, clip(verdict.reason, LONGEST_REASON), verdict.score)
