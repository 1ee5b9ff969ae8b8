"""`c.score`: a number that an attempt is measured by."""

import math
import numbers
from decimal import Decimal
from typing import Any

from fairtrial.authoring.findings import short
from fairtrial.authoring.ledger import current_ledger
from fairtrial.core.callers import caller
from fairtrial.core.errors import UsageError
from fairtrial.core.events import Scored
from fairtrial.core.measures import LONGEST_NAME, PASS, is_measure_name
from fairtrial.core.secrets import mask

MOST_SCORES = 100


def add_score(name: Any, value: Any, better: Any) -> None:
    ledger = current_ledger.get()
    if ledger is None:
        raise UsageError("A score belongs in a body or a step's check, and not in an agent's turn or a judge.")
    # NumPy's scalars, its booleans too.
    if getattr(value, "shape", None) == ():
        value = value.item()
    if mistake := _mistake(name, value, better, ledger.scored):
        ledger.refuse_mistake("c.score()", name if is_measure_name(name) else "", caller(), mistake)
    ledger.add_score(Scored(mask(name), _finite(value), better))


def _mistake(name: Any, value: Any, better: Any, scored: frozenset[str]) -> str:
    if not is_measure_name(name):
        return f"its name must be text on one line, of at most {LONGEST_NAME} characters, not {short(name)}"
    if name == PASS:
        return f'the name "{PASS}" is taken by the pass rate'
    if name in scored:
        return f"this attempt has already scored {name!r}. Score the mean, or use two names"
    if len(scored) >= MOST_SCORES:
        return f"an attempt has at most {MOST_SCORES} scores"
    if better not in ("higher", "lower"):
        return f'better must be "higher" or "lower", not {short(better)}'
    if not (value is None or isinstance(value, numbers.Real | Decimal)):
        return f"it needs a number, not {short(value)}"
    return ""


def _finite(value: Any) -> float | None:
    """A value that is missing may well be the agent's doing, so it counts against it and does not void the attempt."""
    if value is None:
        return None
    try:
        number = float(value)
    except (OverflowError, ValueError):
        return None
    return number if math.isfinite(number) else None
