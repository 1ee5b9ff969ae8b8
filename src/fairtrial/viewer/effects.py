"""A comparison, as a page shows it."""

from fairtrial.core.text import one_line
from fairtrial.core.turns import Data
from fairtrial.reporting import words
from fairtrial.results.shapes import Comparison


class Mover(Data):
    evaluation: str
    text: str


class Effect(Data):
    effect: str
    exception: str
    gate: str
    """How its `min_lift` stands, if it has one."""
    arms: str
    on: str
    lift: float | None
    interval: tuple[float, float] | None
    lift_text: str
    notes: list[str]
    movers: list[Mover]


def effect_of(comparison: Comparison) -> Effect:
    control, variant = words.sides_text(comparison)
    notes = [f"{variant}, against {control}", *words.comparison_notes(comparison), *words.metrics_to_show(comparison)]
    return Effect(
        effect=comparison.effect,
        exception=words.exception_text(comparison).removeprefix(", "),
        gate=words.GATE_STATES.get(comparison.gate, "still open") if comparison.gate else "",
        arms=one_line(words.arms_text(comparison), 1000),
        on=comparison.on,
        lift=comparison.lift,
        # Without a test the interval is the whole scale, which says nothing.
        interval=None if comparison.p is None else comparison.interval,
        lift_text=words.lift_text(comparison, "interval: "),
        notes=notes,
        movers=[Mover(mover.evaluation, words.mover_text(mover, comparison.on)) for mover in comparison.movers],
    )
