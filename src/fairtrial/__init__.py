"""A test runner for AI agents."""

from fairtrial.core.exports import lazily

# Not from `typing`, whose import would be most of the time in which Ctrl-C still prints a traceback.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from fairtrial.app.results import Results as Results
    from fairtrial.app.running import run as run
    from fairtrial.authoring.cases import load_cases
    from fairtrial.authoring.config import Analysis, Budget, Config, Experiment, Profile
    from fairtrial.authoring.context import Context
    from fairtrial.authoring.declaring import evaluate, group
    from fairtrial.authoring.expectation import expect
    from fairtrial.authoring.options import Compare, until_decided
    from fairtrial.authoring.overlays import Overlay
    from fairtrial.core.errors import InfraError
    from fairtrial.core.errors import RunError as RunError
    from fairtrial.core.errors import UsageError as UsageError
    from fairtrial.core.secrets import secret
    from fairtrial.core.turns import ExecResult, Turn
    from fairtrial.frontends.tasks.declaring import task_folders
    from fairtrial.grading.results import TestResults
    from fairtrial.judging.judge import Judge, JudgeRequest, Verdict
    from fairtrial.sandboxes.environment import Environment, Service, git
else:
    __getattr__ = lazily(
        __name__,
        {
            "app.results": "Results",
            "app.running": "run",
            "authoring.cases": "load_cases",
            "authoring.config": "Analysis Budget Config Experiment Profile",
            "authoring.context": "Context",
            "authoring.declaring": "evaluate group",
            "authoring.expectation": "expect",
            "authoring.options": "Compare until_decided",
            "authoring.overlays": "Overlay",
            "sandboxes.environment": "Environment Service git",
            "core.errors": "InfraError RunError UsageError",
            "core.secrets": "secret",
            "core.turns": "ExecResult Turn",
            "frontends.tasks.declaring": "task_folders",
            "grading.results": "TestResults",
            "judging.judge": "Judge JudgeRequest Verdict",
        },
    )

__version__ = "0.2.0"
# What eval files use. With `run` here, `import *` would load more at each start, and hide a `run` of the user's.
__all__ = [
    "Analysis",
    "Budget",
    "Compare",
    "Config",
    "Context",
    "Environment",
    "ExecResult",
    "Experiment",
    "InfraError",
    "Judge",
    "JudgeRequest",
    "Overlay",
    "Profile",
    "Service",
    "TestResults",
    "Turn",
    "Verdict",
    "evaluate",
    "expect",
    "git",
    "group",
    "load_cases",
    "secret",
    "task_folders",
    "until_decided",
]
