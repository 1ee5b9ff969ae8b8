"""Variables as inputs. A key may rotate, and much of the rest only tells which machine or shell this is."""

import io
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from fairtrial.core.secrets import looks_secret
from fairtrial.core.trees import digest

_PLACES = frozenset({"_", "HOME", "OLDPWD", "PATH", "PWD", "SHLVL", "TEMP", "TMP", "TMPDIR", "VIRTUAL_ENV"})
_OF_THE_MACHINE = frozenset(
    """
    BROWSER CI CLAUDECODE COLORFGBG COLORTERM COLUMNS COMMAND_MODE DISPLAY EDITOR FORCE_COLOR HOSTNAME HOSTTYPE
    INFOPATH INIT_CWD INVOCATION_ID JOURNAL_STREAM LANG LESS LD_LIBRARY_PATH LINES LOGNAME LSCOLORS LS_COLORS MAIL
    MAKEFLAGS MAKELEVEL MANPATH MFLAGS MOTD_SHOWN NODE_EXTRA_CA_CERTS NO_COLOR PAGER PKG_CONFIG_PATH PS1 PS2
    PYTHONDONTWRITEBYTECODE PYTHONPATH PYTHONUNBUFFERED REQUESTS_CA_BUNDLE SECURITYSESSIONID SESSION_MANAGER SHELL STY
    TERM TERMINFO TRACEPARENT USER USERNAME UV VISUAL WINDOW WINDOWID XAUTHORITY ZSH ALL_PROXY HTTP_PROXY HTTPS_PROXY
    NO_PROXY BUILD_DISPLAY_NAME BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL BRANCH_NAME EXECUTOR_NUMBER JOB_BASE_NAME
    JOB_NAME JOB_URL NODE_NAME STAGE_NAME WORKSPACE WORKSPACE_TMP IMAGEOS IMAGEVERSION PYTHONLOCATION
    SYSTEM_COLLECTIONID CLICOLOR CLICOLOR_FORCE MPLBACKEND
    """.split()  # noqa: SIM905
)
_PREFIXES_OF_THE_MACHINE = tuple(
    """
    __ _CE_ _P9K ALACRITTY_ ASDF_ ATUIN_ BASH_ CLAUDE_CODE_SESSION CLAUDE_CODE_ENTRY CLAUDE_CODE_SSE CODEX_SANDBOX
    CONDA_ CURSOR_ DBUS_ DESKTOP_ DIRENV_ FAIRTRIAL_ FNM_ GHOSTTY_ GIT_ GNOME_ GPG_ GTK_ HISTFILE HISTSIZE
    HISTCONTROL HISTTIME HOMEBREW_ ITERM_ JPY_ KDE_ KITTY_ KONSOLE_ KUBERNETES_ LC_ LESSOPEN LESSCLOSE LESS_ MAMBA_
    MEMORY_PRESSURE_ MISE_ NPM_ NVM_ P9K_ PIP_ POETRY_ PYDEVD_ PYENV_ PYTEST_ QT_ RAY_ SSH_ SSL_CERT_ STARSHIP_ SUDO_
    SYSTEMD_ TERM_ TMUX UV_
    VIRTUAL_ENV_ VSCODE_ VTE_ WAYLAND_ WEZTERM_ WSL WT_ XDG_ XPC_ ZELLIJ ACTIONS_ BITBUCKET_ BUILDKITE CIRCLE CI_
    CODEBUILD_ DRONE GITHUB_ GITLAB_ HUDSON_ JENKINS_ RUNNER_ RUN_CHANGES_ RUN_DISPLAY_ STATS_ TEAMCITY_ TRAVIS
    """.split()  # noqa: SIM905
)
_OF_A_RUNNERS_IMAGE = re.compile(
    r"^(ACCEPT_EULA|AGENT_TOOLSDIRECTORY|ANDROID_\w+|(ANT|CARGO|GRADLE|JAVA|RUSTUP|SWIFT)_(HOME|PATH)\w*|AZURE_EXTENSION_DIR"
    r"|BOOTSTRAP_HASKELL\w+|CHROME_BIN|\w+WEBDRIVER|CONDA|DEBIAN_FRONTEND|DEPLOYMENT_BASEPATH|DOTNET_\w+|ENABLE_RUNNER_TRACING"
    r"|GHCUP_\w+|GO(ROOT|PATH)\w*|PERFLOG\w+|PIPX_\w+|POWERSHELL_\w+|PYTHON\d?_ROOT_DIR|SELENIUM_JAR_PATH|SGX_\w+|VCPKG_\w+)$"
)
_PREFIXES_ON_AZURE = ("AGENT_", "BUILD_", "SYSTEM_", "PIPELINE_", "COMMON_", "TASK_", "VSTS_")
_READ_BY_SDKS = re.compile(
    r"^(OPENAI|ANTHROPIC|GOOGLE|GEMINI|AZURE|AWS|OPENROUTER|LITELLM|OLLAMA|VERTEX)|_(URL|BASE|ENDPOINT|MODEL|HOST)$"
)
_PASSWORD = re.compile(r"(API_?KEY|(ACCESS|PRIVATE|SECRET)_KEY|PASSWORD|PASSWD|_PASS|_PWD)$", re.I)
_SWITCH = re.compile(r"|true|false|yes|no|on|off|none|\d{1,3}", re.I)
# MAX_OUTPUT_TOKEN and PROMPT_KEY are settings, so for these names the value decides.
_TOKEN = re.compile(r"(TOKEN|SECRET|CREDENTIALS?|API_?KEY_\w+)$", re.I)
_TOKEN_VALUE = re.compile(r"(?=.*[A-Za-z])(?!\w+://)[\w+/=.:~-]{12,}")
_RANDOM_VALUE = re.compile(r"(?=\w*\d)[A-Za-z0-9]{20}")
_PASSWORD_IN_URL = re.compile(r"(://[^/:@\s]*):[^/@\s]*@")
SET = "set"


def is_key(name: str, value: str) -> bool:
    """Narrower than what is masked. To mask a setting does no harm, and to ignore one would adopt a stale result."""
    if _PASSWORD.search(name):
        return not _SWITCH.fullmatch(value)
    if _TOKEN.search(name) and _TOKEN_VALUE.fullmatch(value):
        return True
    return looks_secret(name) and bool(_RANDOM_VALUE.search(value))


def variable_digests(variables: Mapping[str, str], declared_keys: Collection[str], root: Path) -> dict[str, str]:
    """Of a key, only that it is set."""
    digests = {}
    for name, value in variables.items():
        if name in declared_keys or is_key(name, value):
            digests[_storable(name)] = SET
        elif name not in _PLACES:
            digests[_storable(name)] = digest(_PASSWORD_IN_URL.sub(r"\1@", value).replace(str(root), "."))
    return digests


def _storable(name: str) -> str:
    return name.encode(errors="replace").decode()


def settings_in(path: str) -> list[str]:
    """The lines of an environment file that are no keys, in a form that comments and order do not change."""
    from dotenv.parser import parse_stream

    lines = {}
    for binding in parse_stream(io.StringIO(Path(path).read_text(encoding="utf-8-sig", errors="replace"))):
        if binding.error:
            lines[binding.original.string] = binding.original.string
        elif binding.key and not is_key(binding.key, binding.value or ""):
            lines[binding.key] = _PASSWORD_IN_URL.sub(r"\1@", f"{binding.key}={binding.value}")
    return sorted(lines.values())


def is_of_the_machine(name: str) -> bool:
    name = name.upper()
    if name in _PLACES or name in _OF_THE_MACHINE or name.startswith(_PREFIXES_OF_THE_MACHINE):
        return True
    if _OF_A_RUNNERS_IMAGE.search(name):
        return True
    return "TF_BUILD" in os.environ and name.startswith(_PREFIXES_ON_AZURE)


def is_spelled_in(code: str, name: str) -> bool:
    """In quotes, after `process.env.`, or as the field of a settings class."""
    if name in _PLACES:
        return False
    if f'"{name}"' in code or f"'{name}'" in code or re.search(rf"\benv\.{re.escape(name)}\b", code):
        return True
    prefix = name.partition("_")[0]
    if re.search(rf"""env_prefix\W+{re.escape(prefix)}_""", code, re.I):
        return True
    return ("_" in name or name == "CI") and re.search(rf"(?im)^\s+{re.escape(name)}\s*:", code) is not None


def may_be_meant_by(code: str, name: str) -> bool:
    """Settings classes and loops over `os.environ` spell only a prefix, or only what follows it."""
    words = name.split("_")
    parts = [rf"""["']{re.escape(words[0])}_"""]
    parts += [rf"\b{re.escape('_'.join(words[start:]))}\b" for start in range(len(words)) if words[start]]
    return bool(_READ_BY_SDKS.search(name) or re.search("|".join(parts), code, re.I))
