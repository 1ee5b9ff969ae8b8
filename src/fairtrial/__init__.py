"""A test runner for AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairtrial.authoring.cases import load_cases
    from fairtrial.authoring.config import Analysis, Budget, Config, Experiment, Profile
    from fairtrial.authoring.context import Context
    from fairtrial.authoring.declaring import evaluate, group
    from fairtrial.authoring.expectation import expect
    from fairtrial.authoring.options import Compare, until_decided
    from fairtrial.core.environment import Environment, git
    from fairtrial.core.secrets import secret
    from fairtrial.core.turns import ExecResult, Turn
    from fairtrial.judging.judge import Judge, JudgeRequest, Verdict

__version__ = "0.1.0"
__all__ = [
    "Analysis",
    "Budget",
    "Compare",
    "Config",
    "Context",
    "Environment",
    "ExecResult",
    "Experiment",
    "Judge",
    "JudgeRequest",
    "Profile",
    "Turn",
    "Verdict",
    "evaluate",
    "expect",
    "git",
    "group",
    "load_cases",
    "secret",
    "until_decided",
]

# Names load on first use, so that `fairtrial --help` and shell completion pay for none of them.
_HOMES = {
    "authoring.cases": "load_cases",
    "authoring.config": "Analysis Budget Config Experiment Profile",
    "authoring.context": "Context",
    "authoring.declaring": "evaluate group",
    "authoring.expectation": "expect",
    "authoring.options": "Compare until_decided",
    "core.environment": "Environment git",
    "core.secrets": "secret",
    "core.turns": "ExecResult Turn",
    "judging.judge": "Judge JudgeRequest Verdict",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(f"fairtrial.{module}"), name))
        raise AttributeError(f"module 'fairtrial' has no attribute {name!r}")
