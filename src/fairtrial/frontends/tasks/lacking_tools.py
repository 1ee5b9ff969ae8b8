"""Tells a verifier that never got to run its tests from one whose tests failed. Both write a reward of 0."""

import re

from fairtrial.core.secrets import ESCAPES
from fairtrial.core.text import one_line

_FAILED_FETCH = re.compile(
    r"(?im)^.*(Failed to (fetch|download)|Unable to (locate package|fetch some archives)|Temporary failure resolving"
    r"|Could not find a version that satisfies|No matching distribution found|No solution found when resolving"
    r"|npm (ERR!|error) (code )?(network|E40\d|E50\d|ENOTFOUND|EAI_AGAIN|ECONN\w+|ETIMEDOUT|ENOTCACHED)"
    r"|ERR_PNPM_\w*FETCH|tunneling socket could not|CONNECT tunnel failed|Could not resolve host).*$"
)
_NOT_FOUND = r"(?:(?:command )?not found|No such file or directory)"
_LACKING_RUNNER = re.compile(rf"(?m)^.*(\b(uvx?|pytest): {_NOT_FOUND}|No module named '?pytest\b'?$).*$")
_LACKING_ANYTHING = re.compile(
    r"(?m)^.*(: (command )?not found$|ModuleNotFoundError: No module named '(?P<python>\w+)"
    r"|Cannot find (module|package) '(?P<node>[\w@][^']*)').*$"
)
_TESTS_RAN = re.compile(
    r"(?m)\b\d+ (passed|failed|passing|failing|errors? in|tests?,)|^Ran \d+ tests?\b|^(not )?ok \d|test result:"
    r"|\b(PASS|FAIL)(ED)?\b|AssertionError|[✓✔✗✘❌✅]"
)


def why_it_lacked_tools(output: str, failed_connection: str, script: str) -> str | None:
    """Of a verifier whose rewards are too low. Many fetch what their image has already, and fail at it harmlessly."""
    output = ESCAPES.sub("", output)
    has_run_tests = _TESTS_RAN.search(output) is not None
    if not has_run_tests and (runner := _LACKING_RUNNER.search(output)):
        return one_line(runner[0], 300)
    fetch = _FAILED_FETCH.search(output)
    trouble = one_line(fetch[0], 300) if fetch else failed_connection
    if not trouble or not has_run_tests:
        return trouble or None
    # A package that the tests could not import, and that the verifier was to install.
    for lacking in _LACKING_ANYTHING.finditer(output):
        name = lacking["python"] or lacking["node"] or lacking[0].split(": ")[-2]
        if re.search(rf"(install|add|--with)\b.*\b{re.escape(name)}\b", script.replace("\\\n", " "), re.IGNORECASE):
            return f"{trouble}. Then: {one_line(lacking[0], 300)}"
    return None
