"""What a run set out to cover. The index keeps it, so that choosing among runs reads none of their plans."""

from fairtrial.core.turns import Data
from fairtrial.records.format import StoredPlan


class Outline(Data, eq=False):
    """It has no id or time, so most runs of a branch have the same one."""

    is_narrowed: bool
    """A regrade, or a run with --failed, --case or --where."""
    is_app: bool
    suite: str | None
    profile: str | None
    agents: tuple[str, ...]
    selection: tuple[str, ...]
    """Empty when it ran every evaluation."""
    covered: list[tuple[str | None, str]]
    """The experiment and the id of each evaluation that it ran with all its cells and cases."""
    suites: list[str]
    experiments: list[str]
    evaluations: list[str]
    """These three are all that the project declared, whether or not they were run."""
    sandboxes: tuple[str, ...] = ()


def outline_of(plan: StoredPlan) -> Outline:
    request = plan.request
    is_narrowed = bool(request.kind == "regrade" or request.failed or request.cases or request.where)
    covered: dict[tuple[str | None, str], None] = {}
    for evaluation in plan.evaluations:
        if not is_narrowed and not evaluation.is_partial:
            for cell in evaluation.cells:
                covered[cell.experiment, evaluation.id] = None
    return Outline(
        is_narrowed=is_narrowed,
        is_app=request.kind == "app",
        suite=request.suite,
        profile=request.profile,
        agents=request.agents,
        sandboxes=request.sandboxes,
        selection=(*request.filters, *(f"--tag {tag}" for tag in request.tags)),
        covered=list(covered),
        suites=plan.suites,
        experiments=plan.experiments,
        evaluations=[*plan.unselected, *(each.id for each in plan.evaluations if each.cells)],
    )
