"""What can be told about a body without running it."""

import dis
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType

from fairtrial.authoring.declaring import Body

_SANDBOX_CALLS = {"exec", "read_file", "read_bytes", "write_file", "upload", "run_tests", "to_have_file"}


def _code_of(body: Body) -> Iterator[CodeType]:
    code = getattr(inspect.unwrap(getattr(body, "func", body)), "__code__", None)
    pending = [code] if code else []
    while pending:
        yield (code := pending.pop())
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _names_in(body: Body) -> set[str]:
    return {name for code in _code_of(body) for name in code.co_names + code.co_freevars}


def uses_sandbox(body: Body) -> bool:
    return not _SANDBOX_CALLS.isdisjoint(_names_in(body))


def calls_judge(body: Body) -> bool:
    if "judge" not in _names_in(body):
        return False
    context = next(_code_of(body)).co_varnames[0]
    pairs = (pair for code in _code_of(body) for pair in itertools.pairwise(dis.get_instructions(code)))
    return any(first.argval == context and second.argval == "judge" for first, second in pairs)
