"""What a project has beside what a run selects. It tells what a branch has removed from what it did not run."""

from fairtrial.planning.discovery import experiment_names
from fairtrial.planning.plan import Plan
from fairtrial.records.format import StoredPlan


def note_declared(stored: StoredPlan, plan: Plan) -> None:
    selected = {planned.evaluation.id for planned in plan.evaluations}
    stored.unselected = [
        each.id for each in plan.declared if each.id not in selected and not {"skip", "todo"} & set(each.marks)
    ]
    stored.experiments = experiment_names(plan.root)
