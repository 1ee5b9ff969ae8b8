"""Reads what a verifier wrote, and combines the rewards of steps."""

import json
import math
from collections.abc import Mapping, Sequence

from fairtrial.core.text import one_line

Rewards = dict[str, float]
AS_JSON, AS_TEXT = "/logs/verifier/reward.json", "/logs/verifier/reward.txt"
OUTPUT = "/logs/verifier/test-stdout.txt"
LARGEST_FILE = 2**20


def rewards_in(files: Mapping[str, bytes]) -> Rewards:
    """Raises ValueError with what is wrong."""
    path = AS_JSON if AS_JSON in files else AS_TEXT
    if path not in files:
        raise ValueError("wrote no reward")
    text = files[path].decode(errors="replace")
    try:
        written = json.loads(text) if path == AS_JSON else {"reward": float(text)}
        if written and all(math.isfinite(value) for value in written.values()):
            return {name: float(value) for name, value in written.items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        pass
    wanted = "names with finite numbers" if path == AS_JSON else "one finite number"
    raise ValueError(f"wrote {one_line(text, 100)!r} to {path}, which must hold {wanted}")


def combined(of_steps: Sequence[Rewards], strategy: str) -> Rewards:
    if strategy == "final":
        return of_steps[-1]
    names = dict.fromkeys(name for rewards in of_steps for name in rewards)
    return {name: math.fsum(rewards.get(name, 0) for rewards in of_steps) / len(of_steps) for name in names}


def deciding(rewards: Rewards) -> Rewards:
    """Beside `reward` there may be counts and other figures."""
    return {"reward": rewards["reward"]} if "reward" in rewards else rewards


def too_low(rewards: Rewards, pass_at: float) -> Rewards:
    """A sum of weights, or a mean of equal rewards, may be a hair below what it stands for."""
    return {name: value for name, value in deciding(rewards).items() if value < pass_at - 1e-9}
