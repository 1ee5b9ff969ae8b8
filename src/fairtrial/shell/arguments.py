"""Sorts a command's words into flags, their values and operands, so that two spellings can be compared."""

import re

import msgspec

from fairtrial.shell.commands import Command, Word
from fairtrial.shell.options import end_of_options

_HAVE_SUBCOMMANDS = (
    "git gh hg svn npm pnpm yarn bun deno pip pipx uv poetry pdm conda mamba micromamba cargo rustup go dotnet gem "
    "bundle docker docker-compose podman kubectl helm terraform aws apt apt-get brew systemctl ruff"
)
_HAVE_NO_CLUSTERS = "find go java javac gcc g++ cc clang terraform ffmpeg openssl"
"""Their long options have one dash, so `-name` is not `-n -a -m -e`."""
_END_THEIR_OPTIONS = "git grep egrep fgrep rg ag sed awk rm mv cp ls cat touch mkdir chmod head tail printf"
"""After `--` they have only operands. Others, such as npm, pass the flags on."""
_CLUSTER = re.compile(r"-[A-Za-z]{2,6}")
_GREP = "-e -f -m -A -B -C"
_TAKE_A_VALUE = {
    "curl": "-X -H -d -o -u -F -T -A -b -c -e -m -w -x --data-raw --data-binary --json",
    "wget": "-O -o -P -T -t",
    "sed": "-e -f",
    "perl": "-e -E -I -M",
    "make": "-C -f -I -o -W",
    "pytest": "-k -m -p -c -o -n -W",
    "git commit": "-m -F -C -c --author --date",
    "git tag": "-m -F",
    "git merge": "-m -s -X",
    "git stash": "-m",
    "git log": "-n -S -G --grep --author",
    "git checkout": "-b -B",
    "git switch": "-c -C",
    "git grep": _GREP,
    "pip install": "-r -c -e -i -t",
    "rg": f"{_GREP} -g -t",
    **dict.fromkeys(["grep", "egrep", "fgrep"], _GREP),
}
_MAY_HAVE_A_SUFFIX = {"sed": "-i", "perl": "-i"}
"""The value is optional, so it is never the next word."""
_SAME_FLAG = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "sed": {"--in-place": "-i", "--expression": "-e"},
    "curl": {"--request": "-X", "--header": "-H", "--data": "-d", "--output": "-o", "--insecure": "-k"},
    "make": {"--directory": "-C", "--file": "-f"},
    "pip install": {"--requirement": "-r", "--editable": "-e", "--upgrade": "-U"},
    "git push": {"--force": "-f", "--delete": "-d", "--set-upstream": "-u"},
    "git commit": {"--no-verify": "-n", "--all": "-a", "--message": "-m"},
    "git clean": {"--force": "-f"},
    "git add": {"--all": "-A", "--force": "-f"},
}
_NPM_MEANS = {
    "test": ["run", "test"],
    "t": ["run", "test"],
    "start": ["run", "start"],
    "run-script": ["run"],
    "i": ["install"],
    "add": ["install"],
}
_TAKE_PACKAGES = ("install", "i", "add", "get", "update", "upgrade")
_VERSION = re.compile(r"(?<=\w)(\[.*\])?(\s*[=<>~!@].*)?$")


class Arguments(msgspec.Struct):
    subcommand: Word | None
    flags: set[str] = set()
    values: list[tuple[str, Word]] = []
    """Of the flags that are known to take one."""
    operands: list[Word] = []


def arguments_of(command: Command) -> Arguments:
    program, words = command.program, list(command.arguments)
    arguments = Arguments(subcommand=None)
    name = program
    if program in _HAVE_SUBCOMMANDS.split():
        start = end_of_options(program, words, 0)
        words[start : start + 2] = _usual_subcommand(program, words[start : start + 2])
        if start < len(words):
            arguments.subcommand = words.pop(start)
            name = f"{program} {arguments.subcommand.text}"
    same, valued = _SAME_FLAG.get(name, {}), _TAKE_A_VALUE.get(name, "").split()
    rest = iter(words)
    for word in rest:
        if word.text == "--":
            if program in _END_THEIR_OPTIONS.split():
                arguments.operands += rest
        elif not word.text.startswith("-") or word.text == "-":
            arguments.operands.append(word)
        else:
            flags, value = _split(word, program, valued)
            flags = [same.get(flag, flag) for flag in flags]
            arguments.flags.update(flags)
            if flags[-1] in valued or flags[-1] == _MAY_HAVE_A_SUFFIX.get(program):
                if value is None and flags[-1] in valued:
                    value = next(rest, None)
                if value is not None:
                    arguments.values.append((flags[-1], value))
            elif value is not None:
                arguments.operands.append(value)
    return arguments


def _split(word: Word, program: str, valued: list[str]) -> tuple[list[str], Word | None]:
    """The flags in one word, and the value that is joined to the last of them."""
    text = word.text
    if text.startswith("--"):
        flag, equals, value = text.partition("=")
        return [flag], Word(value, word.shape and word.shape.partition("=")[2]) if equals else None
    flags = []
    for end, letter in enumerate(text[1:], 2):
        if not letter.isalnum():
            break
        flags.append(f"-{letter}")
        if flags[-1] in valued or flags[-1] == _MAY_HAVE_A_SUFFIX.get(program):
            return flags, Word(text[end:], word.shape and word.shape[end:]) if text[end:] else None
    if _CLUSTER.fullmatch(text) and program not in _HAVE_NO_CLUSTERS.split():
        return flags, None
    if number := re.fullmatch(r"(-[A-Za-z])(\d+)", text):
        return [number[1]], Word(number[2])
    return [text], None


def _usual_subcommand(program: str, words: list[Word]) -> list[Word]:
    if program == "npm" and words and words[0].text in _NPM_MEANS:
        return [*map(Word, _NPM_MEANS[words[0].text]), *words[1:]]
    if program in ("yarn", "pnpm") and len(words) == 2 and words[0].text == "run":
        return words[1:]
    return words


def wider_names(program: str, subcommand: Word | None, operand: str) -> list[str]:
    """What an operand names too: a package in any version, or the file and the class of one test."""
    if subcommand and subcommand.text in _TAKE_PACKAGES and program != "git":
        package = _VERSION.sub("", operand, count=1)
        return [package, package.lower()]
    if program == "pytest":
        return [operand[: mark.start()] for mark in re.finditer(r"::|\[", operand)]
    return []
