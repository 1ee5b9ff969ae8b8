"""Tells a verifier that could not get its tools from one whose tests failed. Both write a reward of 0.

The agent's own code may print anything, so only what the verifier's script sets out to fetch counts.
"""

import re

from fairtrial.core.secrets import ESCAPES
from fairtrial.core.text import one_line

_FETCHES = re.compile(
    r"(?m)^[^#\n]*?\b(?:(?:apt(?:-get)?|apk|yum|dnf|pip3?|uv|npm|pnpm|yarn|go|cargo|gem)\b.*?"
    r"\b(?:install|add|ci|i|sync|run)\b|uvx|npx"
    r"|(?:curl|wget|git clone)\b(?=.*https?://(?!localhost|[\d.]+[:/\s])[\w-]+\.))(?P<what>.*)"
)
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
_PACKAGES = {"sklearn": "scikit_learn", "pil": "pillow", "bs4": "beautifulsoup4", "cv2": "opencv", "uvx": "uv"}
_LONGEST_LINE = 1000


def why_it_lacked_tools(output: str, failed_connection: str, script: str) -> str | None:
    """Of a verifier whose rewards are too low. Many fetch what their image has already, and fail at it harmlessly."""
    fetches = _FETCHES.findall(_tidied(script.replace("\\\n", " ")))
    if not fetches:
        return None
    wanted, output = _names_in(" ".join(fetches)), _tidied(output)
    has_run_tests = _TESTS_RAN.search(output) is not None
    of_installers = "\n".join(_INSTALLER_FAILED.findall(output)[:20])
    is_cut_off = bool(of_installers and (failed_connection or _OF_THE_NETWORK.search(of_installers)))
    not_fetched = _names_in(" ".join(_FAILED_PACKAGE.findall(of_installers)))
    if is_cut_off:
        wanted |= not_fetched
    # The image had it, so it is the agent that broke it.
    wanted -= {_plain("".join(names)) for names in _WAS_INSTALLED.findall(output)}
    lacking_package = _APT_LACKS.search(output)
    failure = lacking_package or _INSTALLER_FAILED.search(output) or _DOWNLOAD_FAILED.search(output)
    why = one_line(failure[0], 300) if failure else failed_connection
    for lack in _LACKS.finditer(output) if why or not has_run_tests else ():
        name = _plain(lack[str(lack.lastgroup)])
        # A package's programs may have any name.
        is_a_program = lack[0].endswith(("not found", f": '{lack['file']}'")) and "." not in name
        if {name, f"py{name}", _PACKAGES.get(name)} & wanted or (lacking_package and is_a_program):
            return ". Then: ".join(filter(None, [why.rstrip("."), lack[0]]))
    lacks_a_plugin = of_installers and any(name.startswith("pytest_") for name in wanted)
    if lacks_a_plugin and (sign := _OF_A_PLUGIN.search(output)):
        return f"{why.rstrip('.')}. Then: {sign[0]}"
    # An installer may also fail on a package that the agent named.
    return why if (is_cut_off or not_fetched & wanted) and not has_run_tests else None


def _tidied(text: str) -> str:
    return "\n".join(line[:_LONGEST_LINE] for line in ESCAPES.sub("", text).splitlines())


def _names_in(words: str) -> set[str]:
    """Of packages, and the parts of addresses. A path or a file of requirements names the agent's work."""
    names: set[str] = set()
    for word in re.sub(r"\s-(r|e|-requirement|-editable)\s+\S+", " ", words).split():
        word = word.strip("\"'();")
        if "://" in word:
            names.update(word.split("/")[3:])
        elif not word.startswith(("/", ".", "-", "$")):
            name = re.split(r"(?<=.)[=<>~@\[]", word)[0]
            names.update([name, *name.split("-")])
    return set(map(_plain, names)) - {""}


def _plain(name: str) -> str:
    return name.lower().replace("-", "_")
