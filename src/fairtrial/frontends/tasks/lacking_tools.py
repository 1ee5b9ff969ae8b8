"""Tells a verifier that could not get its tools from one whose tests failed. Both write a reward of 0.

The agent's own code may print anything, so only what the verifier's script sets out to fetch counts.
"""

import re
from collections.abc import Collection

from fairtrial.core.text import one_line
from fairtrial.frontends.tasks.fetches import Fetches, names_in, plain, tidied
from fairtrial.sandboxes.box import Box

_PRINT_ABSENT = """
for name in "$0" "$@"; do
  case $name in
    /*) [ -s "$name" ] ;;
    *) command -v "$name" || dpkg -s "$name" | grep 'ok installed' ;;
  esac >/dev/null 2>&1 || echo "$name"
done
"""
_LACKS = re.compile(
    r"(?m)(?P<program>[\w.+-]+)'?: (?:(?:command )?not found|No such file or directory)"
    r"|No module named '?(?P<python>\w+)(?![\w.])|Cannot find (?:module|package) '(?P<node>[\w@][^']*)'"
    r"|No such file or directory: '(?:[^'\n]*/)?(?P<file>[^'/\n]+)'"
)
_INSTALLER_FAILED = re.compile(
    r"(?m)^\W*(?:(?:error:|×) (?:Failed to|No solution found|No interpreter found)"
    r"|ERROR: (?:No matching dist|Could not find a ver)|ERR_PNPM_\w*FETCH"
    r"|npm (?:ERR!|error) (?:code (?:E403|E50\d|E[A-Z_]*(?:CONN|FOUND|AGAIN|OUT|CACHED))"
    r"|network|403|50\d|request to)).*"
    r"(?:\n+(?:[ \t]|hint:).*){0,12}"
)
# Of a package that is installed already, apt says neither.
_APT_LACKS = re.compile(r"(?m)^E: (?:Unable to (?:locate package|fetch some archives)|Package .* has no install).*")
_NOT_LOCATED = re.compile(r"(?m)^E: Unable to locate package (\w[\w.+-]*)")
_LOOPBACK = re.compile(r"localhost|127\.0\.0\.1")
_CLEARS_AWAY = re.compile(r"\b(?:rm|mv) [^;&|\n]*")
_DOWNLOAD_FAILED = re.compile(
    r"(?m)^(?:curl: \(|wget: |[EW]: (?:Failed to fetch|Unable to|Package )|fatal: unable to access).*"
)
_FAILED_PACKAGE = re.compile(r"(?<=distribution found for )\S+|https?://\S+")
_OF_THE_NETWORK = re.compile(r"(?i)network|connect|proxy|tunnel|dns|ENOTFOUND|EAI_AGAIN|ENOTCACHED|offline")
_TESTS_RAN = re.compile(
    r"(?m)\b\d+ (passed|failed|passing|failing|errors? in|tests?,)|^Ran \d+ tests?\b|^(not )?ok \d|test result:"
    r"|AssertionError"
)
_WAS_INSTALLED = re.compile(r"(?m)^(\S+) is already the newest version|^Requirement already satisfied: ([\w.-]+)")
_OF_A_PLUGIN = re.compile(
    r"async def functions are not natively supported|fixture '\w+' not found|Unknown pytest\.mark\."
    r"|error: unrecognized arguments: -|Missing required plugins"
)
_ONLY_THEMSELVES = ("curl", "wget", "git", "jq", "ca-certificates")
_PACKAGES = {"sklearn": "scikit_learn", "pil": "pillow", "bs4": "beautifulsoup4", "cv2": "opencv", "uvx": "uv"}


async def absent_of(fetches: Fetches, output: str, box: Box) -> set[str]:
    """The system's packages that are not installed, and the downloads that are missing or empty."""
    names = [*_system_packages(fetches, output), *(each.path for each in fetches.downloads if not each.is_unpacked)]
    if not names:
        return set()
    result = await box.exec(["/bin/sh", "-c", _PRINT_ABSENT, *names], timeout=30, by_body=True)
    return set(result.stdout.split())


def why_it_lacked_tools(
    fetches: Fetches, output: str, failed_connection: str, absent: Collection[str], tests: str
) -> str | None:
    """Of a verifier whose rewards are too low. Many fetch what their image has already, and fail at it harmlessly.

    `tests` is their code, other than the scripts.
    """
    output = tidied(output)
    return _lacked_package(fetches, output, failed_connection, absent) or _lacked_download(
        fetches, output, failed_connection, absent, tests
    )


def _system_packages(fetches: Fetches, output: str) -> list[str]:
    packages = set(fetches.system_packages)
    if fetches.has_unnamed_packages:
        packages.update(name for name in _NOT_LOCATED.findall(output)[:50] if plain(name) not in fetches.of_the_agent)
    return sorted(packages)


def _lacked_package(fetches: Fetches, output: str, failed_connection: str, absent: Collection[str]) -> str | None:
    wanted, has_run_tests = set(fetches.names), _TESTS_RAN.search(output) is not None
    failures = [
        each for each in _INSTALLER_FAILED.findall(output)[:20] if fetches.of_the_agent.isdisjoint(names_in(each))
    ]
    of_installers = "\n".join(failures)
    is_cut_off = bool(of_installers and (failed_connection or _OF_THE_NETWORK.search(of_installers)))
    not_fetched = names_in(" ".join(_FAILED_PACKAGE.findall(of_installers)))
    if is_cut_off:
        wanted |= not_fetched
    # The image had it, so it is the agent that broke it.
    had = {plain("".join(names)) for names in _WAS_INSTALLED.findall(output)}
    wanted -= had
    apt_failure = _APT_LACKS.search(output)
    not_installed = [
        name for name in _system_packages(fetches, output) if apt_failure and name in absent and plain(name) not in had
    ]
    failure = apt_failure or _INSTALLER_FAILED.search(output) or _DOWNLOAD_FAILED.search(output)
    why = one_line(failure[0], 300) if failure else failed_connection
    for lack in _LACKS.finditer(output) if why or not has_run_tests else ():
        name = plain(lack[str(lack.lastgroup)])
        # A package's programs may have any name.
        is_a_program = lack[0].endswith(("not found", f": '{lack['file']}'")) and "." not in name
        may_be_of_a_package = is_a_program and any(each not in _ONLY_THEMSELVES for each in not_installed)
        if {name, f"py{name}", _PACKAGES.get(name)} & wanted or may_be_of_a_package:
            return _then(why, _line_of(lack))
    for name in not_installed if not has_run_tests else ():
        # Its error would be in the output, unless the script hid it.
        if re.search(rf"(?m)^[^#\n]*(?<![\w./-]){re.escape(name)} .*[2&]>", fetches.rest):
            return _then(why, f"{name} is not installed")
    lacks_a_plugin = of_installers and any(name.startswith("pytest_") for name in wanted)
    if lacks_a_plugin and (sign := _OF_A_PLUGIN.search(output)):
        return _then(why, _line_of(sign))
    # An installer may also fail on a package that the agent named.
    return why if (is_cut_off or not_fetched & wanted) and not has_run_tests else None


def _lacked_download(
    fetches: Fetches, output: str, failed_connection: str, absent: Collection[str], tests: str
) -> str | None:
    # A test may use curl too, on a server that the agent did not start.
    failures = [failed_connection, *_DOWNLOAD_FAILED.findall(output)[:50]]
    remote = [one_line(each, 300) for each in failures if each and not _LOOPBACK.search(each)]
    of_its_hosts = [each for each in remote if any(host in each for host in fetches.hosts)]
    # Tests that ran needed no step of the script's that failed without a word.
    code = tests if _TESTS_RAN.search(output) else tests + _CLEARS_AWAY.sub("", fetches.rest)
    for download in fetches.downloads:
        name = download.path.rpartition("/")[2]
        if download.is_unpacked:
            lack = re.search(rf"{re.escape(download.path)}/\S*: (?:No such file|not found)", output)
            if lack and of_its_hosts:
                return _then(of_its_hosts[0], _line_of(lack))
        elif download.path in absent and (name in code or download.path in output):
            # Then it would be gone even if it had come.
            is_cleared_away = any(name in line for line in _CLEARS_AWAY.findall(fetches.rest))
            if causes := of_its_hosts or ([] if is_cleared_away else remote):
                return _then(causes[0], f"{download.path} is missing or empty")
    return None


def _line_of(found: re.Match[str]) -> str:
    start = found.string.rfind("\n", 0, found.start()) + 1
    return one_line(found.string[start : start + 1000].partition("\n")[0], 300)


def _then(why: str, consequence: str) -> str:
    return ". Then: ".join(filter(None, [why.rstrip("."), consequence]))
