"""Tells a body that is written wrongly from one that tripped over what the agent did."""

import inspect
import linecache
import re
import traceback
from collections.abc import Mapping
from typing import Any

from fairtrial.authoring.declaring import Evaluation
from fairtrial.authoring.expectation import Expectation
from fairtrial.core.errors import InfraError, UsageError, did_you_mean
from fairtrial.core.tracebacks import summary_of

_WRONG_CALL = re.compile(r"(Context|SandboxCalls|Expectation|_Expect)\.\w+\(\) (got|missing|takes) ")


def is_mistake(error: BaseException, evaluation: Evaluation, case: Mapping[str, Any] | None) -> bool:
    """True only where no agent could have avoided it. `json.loads(turn.text)`, for one, fails for the agent's sake."""
    if isinstance(error, UsageError):
        return True
    if isinstance(error, AttributeError):
        return type(error.obj).__module__.startswith("fairtrial.")
    if isinstance(error, TypeError):
        return _WRONG_CALL.match(str(error)) is not None

    # The rest may come from code that the agent wrote and the body ran.
    *_, (frame, number) = traceback.walk_tb(error.__traceback__)
    if frame.f_code.co_filename != evaluation.place.file:
        return False
    line = linecache.getline(evaluation.place.file, number)
    if isinstance(error, KeyError) and case is not None and error.args and error.args[0] not in case:
        return _reads_case(line, evaluation, error.args[0])
    return type(error) is NameError


def mistake_of(error: BaseException) -> InfraError:
    message = summary_of(error)
    if isinstance(error, AttributeError) and error.name:
        known = [name for name in dir(error.obj) if not name.startswith("_")]
        if isinstance(error.obj, Expectation):
            message = f"there is no matcher {error.name!r}"
        message += f".{did_you_mean(error.name, known)}"
    return InfraError(message, cause="evaluation")


def _reads_case(line: str, evaluation: Evaluation, field: object) -> bool:
    assert evaluation.body
    names = list(inspect.signature(evaluation.body).parameters)[1:2]
    return any(f"{name}[{quote}{field}{quote}]" in line for name in names for quote in "'\"")
