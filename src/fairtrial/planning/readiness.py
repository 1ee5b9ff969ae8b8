"""What must be in place before the first attempt starts."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from fairtrial import frontends
from fairtrial.core.callers import relative
from fairtrial.core.errors import UsageError
from fairtrial.core.secrets import Secret
from fairtrial.planning.plan import Cell, Plan
from fairtrial.planning.shared_skills import skills_in_both_arms
from fairtrial.route.prices import has_price
from fairtrial.route.provider import Provider
from fairtrial.sandboxes.default import no_sandbox_advice


def needs_sandbox(cell: Cell) -> bool:
    """As far as can be told. Any other attempt still gets one if it asks."""
    environment = cell.environment
    declared = bool(environment.files or environment.setup or environment.services or cell.settings.sandbox)
    body = cell.evaluation.body
    return cell.agent.needs_sandbox or declared or (body is not None and frontends.of(body).uses_sandbox(body))


def providers_of(cell: Cell) -> list[Provider]:
    return [each for each in (cell.agent.provider, cell.judge and cell.judge.provider) if each]


def secrets_of(cell: Cell) -> Iterator[Secret]:
    of_services = [service.env for service in cell.environment.services.values()]
    for mapping in (cell.env, cell.environment.env, *of_services):
        yield from (value for value in mapping.values() if isinstance(value, Secret))
    for holder in (cell.agent, *cell.environment.mcp.values(), *providers_of(cell)):
        yield from holder.secrets


def check_settings(plan: Plan, cells: Iterable[Cell], before_setup: bool = False) -> None:
    """Keys, references, skills and prices, which are the same on every machine. A config's setup may bring keys."""
    problems: dict[str, str] = {}
    for cell in cells:
        at, name = cell.evaluation.place.shown_from(plan.root), repr(cell.evaluation.name)
        for secret in () if before_setup and plan.config.setup else secrets_of(cell):
            try:
                secret.reveal()
            except UsageError as error:
                problems.setdefault(secret.variable, f"{error} {name} ({at}) needs it.")
        if cell.agent.id == "reference" and cell.agent.trusted and cell.reference is None:
            problems[at] = f"{at}: {name} has no reference= for the reference() agent to run. Or use --agent."
        for folder, what, cure in _skills_passed_over(cell):
            file = relative(str(folder / "SKILL.md"), plan.root)
            problems[file] = f"{file} {what}, so {cell.agent.id} would never tell its model of it. {cure}"
        for provider in providers_of(cell) if plan.limits.usd else ():
            if provider.model and not has_price(provider.name, provider.model):
                what = f"No price is known for {provider.model}, so a dollar budget cannot be kept."
                problems[provider.model] = f"{what} Use Budget(tokens=...) or --max-tokens."
    for planned in plan.evaluations:
        for cell, copy in skills_in_both_arms(planned.cells):
            problems[copy] = (
                f"The environment {cell.environment.name!r} has {copy}, the very skill that another arm is given. "
                f"{cell.agent.id} would get it in both. Move it to evals/skills/, or remove it in setup."
            )
    if problems:
        raise UsageError("\n".join(list(problems.values())[:10]))


def _skills_passed_over(cell: Cell) -> Iterator[tuple[Path, str, str]]:
    if cell.agent.is_live and cell.agent.dialect and cell.environment.skills:
        from fairtrial.agents.evidence.skill_files import why_passed_over

        for folder in cell.environment.skills.values():
            if why := why_passed_over(folder, cell.agent.dialect.skill_demands):
                yield folder, *why


def machine_problem(cell: Cell) -> str | None:
    name = repr(cell.evaluation.name)
    if cell.settings.egress is not None and not cell.sandbox.isolated:
        if not cell.settings.sandbox:
            return f"{name} states an egress policy, which takes a sandbox. {no_sandbox_advice()}"
        if cell.egress != "allow-all":
            return f"{name} states an egress policy, and host() cannot keep one. Use a real sandbox."
    if cell.environment.services and (cell.egress == "allow-all" or not cell.sandbox.isolated):
        why = "would share their ports with this machine and with each other"
        return f'The services of {name} {why}. Use a real sandbox, and an egress other than "allow-all".'
    if not needs_sandbox(cell):
        return None
    if not cell.may_use_sandbox:
        return f"The agent {cell.agent.id} needs a sandbox for {name}. {no_sandbox_advice()}"
    return cell.sandbox.problem() or cell.agent.problem(cell.sandbox)


def check_machine(cells: Iterable[Cell]) -> None:
    if problem := next(filter(None, map(machine_problem, cells)), None):
        raise UsageError(problem)
