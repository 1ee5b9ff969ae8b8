"""Everything that a page can ask for, by name. The browser's types are made from these functions' own."""

from collections.abc import Callable

from fairtrial.viewer.library import Library
from fairtrial.viewer.pages.agents import agents
from fairtrial.viewer.pages.attempt import attempt, whole_text
from fairtrial.viewer.pages.attempts import attempts, neighbours
from fairtrial.viewer.pages.calls import call
from fairtrial.viewer.pages.cases import cases, groups
from fairtrial.viewer.pages.choices import choices
from fairtrial.viewer.pages.comparison import comparison
from fairtrial.viewer.pages.failures import failures
from fairtrial.viewer.pages.overview import overview
from fairtrial.viewer.pages.runs import pulse, run_line, runs
from fairtrial.viewer.pages.trends import trends
from fairtrial.viewer.query import Query

DOCUMENTS: dict[str, Callable[[Library, Query], object]] = {
    "runs": runs,
    "trends": trends,
    "comparison": comparison,
    "pulse": pulse,
    "run": run_line,
    "overview": overview,
    "choices": choices,
    "cases": cases,
    "groups": groups,
    "agents": agents,
    "failures": failures,
    "attempts": attempts,
    "neighbours": neighbours,
    "attempt": attempt,
    "text": whole_text,
    "call": call,
}
