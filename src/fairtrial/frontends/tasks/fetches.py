"""What a verifier's scripts set out to install or download for themselves."""

import re
from typing import NamedTuple

from fairtrial.core.secrets import ESCAPES

_FETCHES = re.compile(
    r"(?m)^[^#\n]*?\b(?P<tool>(?:apt(?:-get)?|apk|yum|dnf|pip3?|uv|npm|pnpm|yarn|go|cargo|gem)\b.*?"
    r"\b(?:install|add|ci|i|sync|run)\b|uvx|npx"
    r"|(?:curl|wget|git clone)\b(?!.*--resolve)(?=.*https?://(?!localhost|[\d.]+[:/\s])(?P<host>[\w-]+\.[\w.-]+)))"
    r"(?P<what>.*)"
)
_FROM_THE_AGENT = re.compile(r"--no-index|https?://(?:localhost|127\.[\d.]+|0\.0\.0\.0)\b|file://")
_ASKS_FOR_A_REPOSITORY = re.compile(r"(?i)\b(?:apt|deb|debian) (?:package )?repo|sources\.list")
_ASKS_FOR_A_PACKAGE = re.compile(r"(?i)\b(?:build|create|make|package|produce)\b.*\.deb\b")
_ASKS_FOR_A_SERVER = re.compile(r"(?i)\bserv(?:e|er|es|ing)\b|nginx|apache|/etc/hosts")
_APT_WITH_VARIABLE = re.compile(r"\bapt(?:-get)? [^;&|\n]*install [^;&|\n]*\$|\bxargs .*apt")
_END_OF_COMMAND = re.compile(r"[;&|]|\d?>")
_WRITES_TO = re.compile(r"""(?:\s-\w*[oO]|--output(?:-document)?|\s>)[ =]*["']?(/(?!dev/)[\w./-]+)""")
_CLONES_TO = re.compile(r"""https?://\S+\s+["']?(/[\w./-]+)""")
_UNPACKS_TO = re.compile(r"""\b(?:tar|unzip)\b.*\s-[Cd]\s*["']?(/[\w./-]+)""")
_LONGEST_LINE = 1000


class Download(NamedTuple):
    path: str
    is_unpacked: bool
    """Then the path is a folder that may have been there already."""


class Fetches(NamedTuple):
    names: set[str]
    """Of packages, and the parts of addresses."""
    system_packages: set[str]
    downloads: list[Download]
    hosts: set[str]
    of_the_agent: set[str]
    """Packages that the task is to provide. Installing them is the test."""
    has_unnamed_packages: bool
    """It gives apt a variable."""
    rest: str
    """The scripts without these lines."""


def fetches_in(script: str, instruction: str) -> Fetches | None:
    """None when it fetches nothing for itself."""
    script = tidied(script.replace("\\\n", " "))
    fetches = Fetches(
        names=set(),
        system_packages=set(),
        downloads=[],
        hosts=set(),
        of_the_agent=set(),
        has_unnamed_packages=_APT_WITH_VARIABLE.search(script) is not None,
        rest=_FETCHES.sub(_what_follows, script),
    )
    to_package, has_any = _packages_to_provide(instruction), False
    for line in _FETCHES.finditer(script):
        what, host = line["what"], line["host"]
        arguments = _END_OF_COMMAND.split(what)[0]
        if not host and _FROM_THE_AGENT.search(arguments) and line["tool"].endswith(("install", "add", " i")):
            fetches.of_the_agent.update(names_in(arguments))
            continue
        has_any = True
        fetches.names.update(names_in(what))
        if host:
            fetches.hosts.add(host)
            if not (host in instruction and _ASKS_FOR_A_SERVER.search(instruction)):
                fetches.downloads.extend(_downloads(line["tool"], what))
        elif line["tool"].startswith("apt"):
            packages = {word for word in arguments.split() if re.fullmatch(r"\w[\w.+-]*", word)}
            fetches.of_the_agent.update(to_package.intersection(map(plain, packages)))
            fetches.system_packages.update(each for each in packages if plain(each) not in fetches.of_the_agent)
    fetches.names.difference_update(fetches.of_the_agent)
    return fetches if has_any else None


def _packages_to_provide(instruction: str) -> set[str]:
    if _ASKS_FOR_A_REPOSITORY.search(instruction):
        return names_in(instruction)
    return names_in(" ".join(each for each in re.split(r"\.\s|\n", instruction) if _ASKS_FOR_A_PACKAGE.search(each)))


def _what_follows(line: re.Match[str]) -> str:
    return "".join(re.split(r"(;|&&)", line["what"], maxsplit=1)[1:])


def _downloads(tool: str, what: str) -> list[Download]:
    written = (_CLONES_TO if tool == "git clone" else _WRITES_TO).findall(what)[:1]
    downloads = [Download(path, is_unpacked=False) for path in written]
    return downloads + [Download(path.rstrip("/"), is_unpacked=True) for path in _UNPACKS_TO.findall(what)]


def tidied(text: str) -> str:
    return "\n".join(line[:_LONGEST_LINE] for line in ESCAPES.sub("", text).splitlines())


def names_in(words: str) -> set[str]:
    """Of packages, and the parts of addresses. A path or a file of requirements names the agent's work."""
    names: set[str] = set()
    for word in re.sub(r"\s-(r|e|-requirement|-editable)\s+\S+", " ", words).split():
        word = word.strip("\"'();`,").rstrip(".")
        if "://" in word:
            names.update(word.split("/")[3:])
        elif not word.startswith(("/", ".", "-", "$")):
            name = re.split(r"(?<=.)[=<>~@\[]", word)[0]
            names.update([name, *name.split("-")])
    return set(map(plain, names)) - {""}


def plain(name: str) -> str:
    return name.lower().replace("-", "_")
