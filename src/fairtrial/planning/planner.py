"""A request and a project become a plan. `run`, `exp` and `app run` differ only here."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from fairtrial.agents.registry import named_agent
from fairtrial.authoring.config import MOST_CONCURRENT, Config, Experiment, Profile
from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.options import MOST_ATTEMPTS, cascade, positive
from fairtrial.core.callers import relative
from fairtrial.core.errors import UsageError
from fairtrial.core.text import listed, one_line, plural
from fairtrial.planning import selection
from fairtrial.planning.answers import note_answers
from fairtrial.planning.case_selection import with_cases
from fairtrial.planning.cells import with_cells, with_replaced_gate
from fairtrial.planning.contests import check_contests
from fairtrial.planning.discovery import load_config, load_evaluations, load_experiments, load_tasks
from fairtrial.planning.experiment_pairs import with_experiment_pairs
from fairtrial.planning.failures import lost_failures, with_failures
from fairtrial.planning.plan import Plan, Planned, numbered
from fairtrial.planning.pooling import with_suites
from fairtrial.records.format import Limits, Mode, Request
from fairtrial.sandboxes.default import named_sandbox

if TYPE_CHECKING:
    from fairtrial.authoring.suites import Suites

Level = Mapping[str, Any]


class NothingSelected(UsageError):
    pass


def plan_for(root: Path, request: Request) -> Plan:
    if request.kind == "app":
        from fairtrial.planning.suites import load_suites

        return plan_suite(root, request, load_suites(root, str(request.entry), request.export))
    config = load_config(root)
    if request.kind == "exp":
        experiments = selection.select_experiments(load_experiments(root), str(request.selector))
        return plan_experiments(root, request, config, experiments, load_evaluations(root, config))
    evaluations = load_tasks(root, request) if request.tasks else load_evaluations(root, config)
    return _plan_run(root, request, config, evaluations)


def _plan_run(root: Path, request: Request, config: Config, evaluations: list[Evaluation]) -> Plan:
    settings, flags = _settings(config, request), _flags(request)
    before: list[Level] = [each.options for each in settings]
    everything = _outlines(evaluations, before, root)
    chosen = selection.with_tags(everything, request.tags, (tag for each in everything for tag in each.tags))
    paths, names = selection.split_filters(everything, request.filters, root)
    chosen = [each for each in chosen if not paths or any(path in each.evaluation.file for path in paths)]
    # A name may be a cell's key, and a mistyped one is told from all keys.
    expanded = {
        planned: _expanded(planned, [*before, *planned.evaluation.levels, flags], None, root)
        for planned in (everything if names else chosen)
    }
    everything = [expanded.get(each, each) for each in everything]
    lost = lost_failures(everything, request.failed)
    chosen = selection.with_names([expanded[each] for each in chosen], names, everything)
    chosen = _narrowed(chosen, request, lost)
    return _finished(
        Plan(
            root=root,
            request=request,
            config=config,
            evaluations=chosen,
            concurrency=_concurrency(request, settings),
            limits=_limits(request, settings),
            lost_failures=lost,
            declared=evaluations,
        )
    )


def plan_experiments(
    root: Path, request: Request, config: Config, experiments: list[Experiment], evaluations: list[Evaluation]
) -> Plan:
    settings, flags = _settings(config, request), _flags(request)
    before: list[Level] = [each.options for each in settings]
    everything = [
        replace(planned, tags=cascade([{"tags": tuple(planned.tags)}, *(each.options for each in experiments)]).tags)
        for planned in _outlines(evaluations, before, root)
    ]
    try:
        tagged = selection.with_tags(everything, request.tags, (tag for each in everything for tag in each.tags))
    except UsageError as error:
        raise NothingSelected(f"No evals selected. {error}") from None
    expanded = {}
    for planned in tagged:
        asked = not request.filters or any(selection.has_prefix(planned.evaluation, text) for text in request.filters)
        if scopes := [each for each in experiments if asked and selection.in_scope(each, planned, root)]:
            expanded[planned] = _in_experiments(planned, [*before, *planned.evaluation.levels], flags, scopes, root)
    chosen = list(expanded.values())
    unused = [
        text for text in request.filters if not any(selection.has_prefix(each.evaluation, text) for each in chosen)
    ]
    if unused or not chosen:
        scoped = (each for each in tagged if any(selection.in_scope(one, each, root) for one in experiments))
        hint = selection.nearest(unused[0], (each.evaluation.id for each in scoped)) if unused else ""
        scope = f" by {unused[0]!r}" if unused else ""
        raise NothingSelected(f"No evals selected{scope}. Prefixes and tags only narrow an experiment's `evals`.{hint}")
    lost = lost_failures([expanded.get(each, each) for each in everything], request.failed)
    chosen = _narrowed(chosen, request, lost)
    narrowest = min(experiments, key=lambda each: each.concurrency or math.inf)
    return _finished(
        Plan(
            root=root,
            request=request,
            config=config,
            evaluations=chosen,
            concurrency=_concurrency(request, [*settings, narrowest]),
            limits=_limits(request, settings, experiments),
            experiments=experiments,
            lost_failures=lost,
            declared=evaluations,
        )
    )


def plan_suite(root: Path, request: Request, suites: "Suites") -> Plan:
    from fairtrial.planning.suites import lowered, select_suites

    [suite] = select_suites(suites, [str(request.suite)], request.cases)
    note_answers(root, [], [Path(suites.file)])
    before: list[Level] = [suites.settings.options]
    evaluations = lowered(suites, suite, request.cases, root)
    everything = [
        _expanded(each, [*before, *each.evaluation.levels, _flags(request)], None, root)
        for each in _outlines(evaluations, before, root)
    ]
    lost = []
    if not request.cases:
        lost = lost_failures(everything, request.failed)
    chosen = with_failures(everything, request.failed)
    _check_chosen(chosen, request, lost)
    return _finished(
        Plan(
            root=root,
            request=request,
            config=Config(setup=suites.setup_run, teardown=suites.teardown_run),
            evaluations=chosen,
            concurrency=_concurrency(request, [suites.settings]),
            limits=_limits(request, [suites.settings]),
            lost_failures=lost,
            declared=evaluations,
        )
    )


def _narrowed(chosen: list[Planned], request: Request, lost: list[str]) -> list[Planned]:
    """By --case, --where and --failed."""
    chosen = with_cases(chosen, request.cases, request.where)
    chosen = with_failures(chosen, request.failed)
    _check_chosen(chosen, request, lost)
    return chosen


def _check_chosen(chosen: list[Planned], request: Request, lost: list[str]) -> None:
    for planned in chosen:
        if planned.problem:
            raise UsageError(planned.problem)
    if refusals := [planned.refusal for planned in chosen if planned.refusal and planned.mode == "run"]:
        cure = "--skip-refused" if request.tasks else "skip_refused=True"
        lines = [f"{plural(len(refusals), 'task')} of {len(chosen):,} cannot be run as written:", *refusals]
        raise UsageError(
            "\n  ".join(lines) + (f"\nTo run the others, pass {cure}." if len(refusals) < len(chosen) else "")
        )
    if chosen and all(planned.refusal for planned in chosen):
        raise UsageError("\n  ".join(["Every task is refused:", *(planned.refusal for planned in chosen)]))
    if chosen:
        return
    asked = [*request.filters, *request.tags]
    asked += [f"--case {key}" for key in request.cases]
    asked += [f"--where {text}" for text in request.where]
    if not request.failed:
        raise UsageError(f"No evaluation matches all of: {' '.join(asked)}")
    run = request.failed.run
    if lost:
        raise UsageError(f"Nothing is left to run of what failed in {run}. The project no longer has: {listed(lost)}")
    if request.failed.other_cells:
        asked += [*request.agents, *request.sandboxes, *filter(None, [request.profile, request.selector])]
    raise UsageError(
        f"Nothing that failed in {run} matches all of: {' '.join(asked)}\n"
        f"Its failures are in: {listed(list(request.failed.cells))}"
    )


def _settings(config: Config, request: Request) -> list[Config | Profile]:
    if request.profile is None:
        return [config]
    if request.profile not in config.profiles:
        hint = selection.nearest(request.profile, config.profiles) or " The config has no profiles."
        raise UsageError(f"There is no profile {request.profile!r}.{hint}")
    return [config, config.profiles[request.profile]]


def _flags(request: Request) -> Level:
    flags: dict[str, Any] = {}
    if request.runs is not None:
        flags["runs"] = positive("--runs", request.runs)
    if request.tasks and request.sandboxes:
        raise UsageError("A task brings its own container, so --sandbox does not go with --tasks. Use --engine.")
    if names := [request.engine] if request.engine else request.sandboxes:
        flags["sandbox"] = list(map(named_sandbox, dict.fromkeys(names)))
    if request.agents:
        flags["agent"] = list(map(named_agent, dict.fromkeys(request.agents)))
    return flags


def _outlines(evaluations: list[Evaluation], before: list[Level], root: Path) -> list[Planned]:
    """Each evaluation with its mode and tags, and no cells yet."""
    only = next((each for each in evaluations if "only" in each.marks), None)
    if only and os.environ.get("CI", "").lower() not in ("", "0", "false"):
        raise UsageError(f"{only.place.shown_from(root)}: `only` is refused when CI is set, as it would skip the rest.")
    outlines = []
    for each in evaluations:
        skipped = "skip" in each.marks or (only and "only" not in each.marks)
        mode: Mode = "todo" if "todo" in each.marks else "skip" if skipped else "run"
        settings = cascade([*before, *each.levels])
        outlines.append(Planned(each, mode, settings.tags, settings.timeout))
    return outlines


def _expanded(planned: Planned, levels: list[Level], experiment: Experiment | None, root: Path) -> Planned:
    if planned.mode != "run" or planned.problem or planned.refusal:
        return planned
    evaluation = planned.evaluation
    try:
        settings = cascade(levels)
        settings = evaluation.adapt(settings) if evaluation.adapt else settings
    except UsageError as error:
        folder = os.path.dirname(evaluation.place.file)
        refusal = f"{relative(folder, root)}: {str(error).replace(f'{folder}/', '')}"
        mode: Mode = "skip" if evaluation.is_skipped_if_refused else "run"
        return replace(planned, mode=mode, cells=(), comparisons=(), refusal=one_line(refusal, 1000))
    try:
        planned = with_cells(planned, settings, experiment)
    except UsageError as error:
        problem = f"{planned.evaluation.place.shown_from(root)}: {error}"
        return replace(planned, cells=(), comparisons=(), problem=problem)
    if settings.replaced is None:
        return planned
    compare, positions = settings.replaced
    replacers = [levels[position] for position in positions]
    # An evaluation or a group that names its own arms has opted out.
    if any(level is own for level in replacers for own in planned.evaluation.levels):
        return planned
    if replacers[-1] is levels[-1]:
        return with_replaced_gate(planned, compare, "--agent")
    if experiment and replacers[-1] is experiment.options:
        return with_replaced_gate(planned, compare, f"the experiment {experiment.id}")
    return with_replaced_gate(planned, compare, "the profile")


def _in_experiments(
    planned: Planned, levels: list[Level], flags: Level, experiments: list[Experiment], root: Path
) -> Planned:
    sides = []
    for experiment in experiments:
        start = len(planned.cells)
        planned = _expanded(planned, [*levels, experiment.options, flags], experiment, root)
        sides.append(range(start, len(planned.cells)))
    if planned.problem or not planned.cells:
        return planned
    return with_experiment_pairs(planned, sides)


def _concurrency(request: Request, settings: Sequence[Config | Profile | Experiment]) -> int | None:
    if request.concurrency is not None:
        return positive("--concurrency", request.concurrency, MOST_CONCURRENT)
    if text := os.environ.get("FAIRTRIAL_CONCURRENCY", "").strip():
        return positive("FAIRTRIAL_CONCURRENCY", int(text) if text.isdecimal() else text, MOST_CONCURRENT)
    return next((each.concurrency for each in reversed(settings) if each.concurrency), None)


def _limits(request: Request, settings: Sequence[Config | Profile], experiments: Sequence[Experiment] = ()) -> Limits:
    """Each limit cascades on its own. Among experiments that run together, the tightest holds."""
    limits = {}
    for name in Limits.__struct_fields__:
        tightest = min(filter(None, (getattr(each.budget, name, None) for each in experiments)), default=None)
        levels = [
            *(getattr(each.budget, name, None) for each in settings),
            tightest,
            getattr(request.limits, name, None),
        ]
        limits[name] = next(filter(None, reversed(levels)), None)
    return Limits(**limits)


def _finished(plan: Plan) -> Plan:
    if plan.size > MOST_ATTEMPTS:
        raise UsageError(f"The plan has {plan.size:,} attempts, and a run holds at most {MOST_ATTEMPTS:,}.")
    if plan.request.executor == "ray" and plan.config.setup:
        name = "setup_run" if plan.request.kind == "app" else "the config's setup"
        raise UsageError(
            f"--executor ray does not go with {name}: what it makes in this process would be missing in Ray's workers. "
            "Do its work before the command, or run without --executor ray."
        )
    plan = replace(plan, evaluations=with_suites(plan.evaluations))
    check_contests(plan)
    return numbered(plan)
