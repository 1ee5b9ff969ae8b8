"""Programs that run another: which of their words are their own, and which are the other's."""

import re
from collections.abc import Callable

import msgspec

from fairtrial.shell.commands import ANY_WORD, Word
from fairtrial.shell.options import end_of_options, has_flag, value_of


class Launch(msgspec.Struct):
    own: list[Word]
    commands: list[list[Word]] = []
    script: Word | None = None
    """A shell line that it runs."""
    reads_stdin: bool = False
    """It runs its input as a shell line."""
    settings: list[str] = []


_ASSIGNMENT = re.compile(r"\w+=(?!=)")
_SHELLS = ("sh", "bash", "zsh", "dash", "ash", "ksh")
_PREFIXES = {
    **dict.fromkeys(["sudo", "doas", "env", "cross-env", "nohup", "nice", "ionice", "time", "stdbuf", "setsid"], 0),
    **dict.fromkeys(["exec", "command", "builtin", "coproc", "busybox", "strace", "xvfb-run", "unbuffer"], 0),
    **dict.fromkeys(["npx", "bunx", "pnpx", "uvx", "corepack", "nyc", "c8", "source", "."], 0),
    **dict.fromkeys(["timeout", "flock", "chroot", "taskset"], 1),
    **dict.fromkeys(["uv run", "uv tool run", "poetry run", "pipenv run", "pdm run", "hatch run", "rye run"], 0),
    **dict.fromkeys(["pipx run", "pixi run", "conda run", "mamba run", "micromamba run", "coverage run"], 0),
    **dict.fromkeys(["npm exec", "npm x", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx", "bun x"], 0),
    **dict.fromkeys(["bundle exec", "pyenv exec", "rbenv exec", "dotenvx run", "doppler run", "op run"], 0),
    **dict.fromkeys(["docker run", "docker exec", "podman run", "podman exec", "rustup run", "direnv exec"], 1),
    **dict.fromkeys(["docker compose run", "docker compose exec"], 1),
}
"""Each with the number of its own operands before the command."""
_TAKE_A_PACKAGE = ("npx", "bunx", "pnpx", "uvx", "uv tool run", "pipx run", "npm exec", "pnpm dlx", "yarn dlx", "bun x")
_TAKE_A_LINE = {
    "env": ("-S", "--split-string"),
    "npx": ("-c", "--call"),
    "npm exec": ("-c", "--call"),
}
_OWN_TO_YARN = (
    "add remove rm install i update up upgrade link unlink list ls why info init create publish pack audit outdated "
    "config cache store test start env patch prune rebuild import version set"
)


def launched_by(program: str, words: list[Word]) -> Launch | None:
    if program in _SPECIAL:
        if launch := _SPECIAL[program](program, words):
            return launch
    name, start = program, 0
    while name not in _PREFIXES:
        start = end_of_options(name, words, start)
        if start == len(words) or name.count(" ") == 2:
            return None
        name, start = f"{name} {words[start].text}", start + 1
    return _after_prefix(name, words, start)


def _after_prefix(name: str, words: list[Word], start: int) -> Launch | None:
    start = end_of_options(name, words, start)
    # Options may stand after the operand too, as in `flock FILE -c LINE`.
    start = end_of_options(name, words, min(start + _PREFIXES[name], len(words)))
    own = words[:start]
    if name == "command" and has_flag(own, "vV"):
        return None
    settings = []
    while start < len(words) and _ASSIGNMENT.match(words[start].text):
        settings.append(words[start].text)
        start += 1
    argv = words[start:]
    if line := value_of(own, _TAKE_A_LINE.get(name, ())):
        return Launch(own, script=_joined([line, *argv]))
    if argv and name in _TAKE_A_PACKAGE and argv[0].shape is None:
        argv = [Word(re.sub(r"(?<=.)(@|==)[^/]*$", "", argv[0].text)), *argv[1:]]
    if argv and name in ("source", ".") and argv[0].shape is not None:
        return None
    return Launch(words[:start], [argv], settings=settings)


def _joined(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words))


def _shell(program: str, words: list[Word]) -> Launch | None:
    start = end_of_options("sh", words, 0)
    own, rest = words[:start], words[start:]
    if has_flag(own, "n") or any(word.text in ("--version", "--help") for word in own):
        return None
    if has_flag(own, "c"):
        return Launch(own, script=rest[0] if rest else None)
    if not rest or has_flag(own, "s"):
        return Launch(words, reads_stdin=True)
    if rest[0].text.startswith("<("):
        return Launch(own, [[ANY_WORD]])
    return _script_file(words, start)


def _script_file(words: list[Word], start: int) -> Launch | None:
    """A script counts as a program, so that `bash test.sh` has run `./test.sh`. One with no known name is data."""
    if start == len(words) or words[start].text == "-" or "*" in (words[start].shape or "").rpartition("/")[2]:
        return None
    return Launch(words[:start], [words[start:]])


def _python(program: str, words: list[Word]) -> Launch | None:
    start = end_of_options(program, words, 0)
    for position, word in enumerate(words[:start]):
        if flag := re.fullmatch(r"(-[a-bd-ln-zA-VYZ]*([cm]))(.*)", word.text, re.DOTALL):
            if flag[2] == "c":
                return None
            module = [Word(flag[3])] if flag[3] else []
            return Launch([*words[:position], Word(flag[1])], [[*module, *words[position + 1 :]]])
    return _script_file(words, start)


def _node(program: str, words: list[Word]) -> Launch | None:
    start = end_of_options(program, words, 0)
    if any(word.text in ("-e", "--eval", "-p", "--print", "-c", "--check", "--test") for word in words[:start]):
        return None
    return _script_file(words, start)


def _eval(program: str, words: list[Word]) -> Launch:
    return Launch([], script=_joined(words))


def _watch(program: str, words: list[Word]) -> Launch:
    start = end_of_options(program, words, 0)
    return Launch(words[:start], script=_joined(words[start:]))


def _ssh(program: str, words: list[Word]) -> Launch:
    start = end_of_options(program, words, 0) + 1
    return Launch(words[:start], script=_joined(words[start:]), reads_stdin=start == len(words))


def _trap(program: str, words: list[Word]) -> Launch | None:
    start = end_of_options(program, words, 0)
    return Launch(words[start + 1 :], script=words[start]) if start + 1 < len(words) else None


def _with_line(program: str, words: list[Word]) -> Launch | None:
    for position, word in enumerate(words[:-1]):
        if re.fullmatch(r"-[a-z]*c|--command", word.text):
            return Launch([*words[: position + 1], *words[position + 2 :]], script=words[position + 1])
        if program == "flock" and position > end_of_options(program, words, 0):
            break
    return None


def _xargs(program: str, words: list[Word]) -> Launch:
    start = end_of_options(program, words, 0)
    own, argv = words[:start], words[start:]
    stop = next((position for position, word in enumerate(argv) if word.text.startswith(":::")), len(argv))
    mark = value_of(own, ("-I",))
    if program == "parallel":
        line = _filled_in([_joined(argv[:stop])], "{}")[0]
        return Launch([*own, *argv[stop:]], script=Word(f"{line.text} $input"))
    if mark:
        return Launch(own, [_filled_in(argv, mark.text)])
    return Launch(own, [[*argv, ANY_WORD]] if argv else [])


def _filled_in(words: list[Word], mark: str) -> list[Word]:
    """The mark stands for each input. It is spelled as a variable, in case that the word is a shell line."""
    filled = []
    for word in words:
        if mark and mark in word.text:
            word = Word(word.text.replace(mark, "${input}"), word.text.replace(mark, "*"))
        filled.append(word)
    return filled


def _find(program: str, words: list[Word]) -> Launch:
    launch = Launch([])
    argv: list[Word] | None = None
    for word in words:
        if argv is None:
            launch.own.append(word)
            if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
                argv = []
                launch.commands.append(argv)
        elif word.text in (";", "+"):
            argv = None
        else:
            argv += _filled_in([word], "{}")
    return launch


def _uv(program: str, words: list[Word]) -> Launch | None:
    start = end_of_options(program, words, 0)
    if start < len(words) and words[start].text == "pip":
        return Launch(words[:start], [words[start:]])
    return None


def _dotenv(program: str, words: list[Word]) -> Launch:
    """Python's has the subcommand `run`, and Node's has none."""
    start = end_of_options(program, words, 0)
    if start < len(words) and words[start].text == "run":
        start = end_of_options(program, words, start + 1)
    return Launch(words[:start], [words[start:]])


def _yarn(program: str, words: list[Word]) -> Launch | None:
    """`yarn jest` runs the project's script of that name, or else the program."""
    start = end_of_options(program, words, 0)
    if start + 2 < len(words) and words[start].text == "workspace":
        return Launch(words, [[Word(program), *words[start + 2 :]]])
    if start + 2 < len(words) and words[start].text == "workspaces":
        rest = end_of_options("yarn workspaces", words, start + 2)
        return Launch(words, [[Word(program), *words[rest:]]])
    if start < len(words) and words[start].text == "run":
        start += 1
    if start == len(words) or words[start].text in _OWN_TO_YARN.split():
        return None
    if f"{program} {words[start].text}" in _PREFIXES:
        return None
    return Launch(words, [words[start:]])


_SPECIAL: dict[str, Callable[[str, list[Word]], Launch | None]] = {
    **dict.fromkeys(_SHELLS, _shell),
    **dict.fromkeys(["su", "runuser", "script", "flock"], _with_line),
    **dict.fromkeys(["xargs", "parallel"], _xargs),
    **dict.fromkeys(["yarn", "pnpm"], _yarn),
    **dict.fromkeys(["node", "tsx", "ts-node"], _node),
    "python": _python,
    "eval": _eval,
    "watch": _watch,
    "ssh": _ssh,
    "trap": _trap,
    "find": _find,
    "uv": _uv,
    "dotenv": _dotenv,
}
