"""Whether what a shell line gives may depend on the content of a file."""

import posixpath

from fairtrial.shell.commands import Command, Word, flattened
from fairtrial.shell.reading import commands_in

_BUILT_IN = frozenset({"echo", "printf", "test", "true", "false", ":", "exit", "break", "kill"})
_READ_NOTHING = _BUILT_IN | {"sleep", "seq", "date", "tr", "rm", "mkdir", "ps", "pgrep"}
_CLIENTS = frozenset({"curl", "wget", "nc"})
_READ_THEIR_ARGUMENTS = _CLIENTS | {"cat", "head", "tail", "wc", "grep", "jq", "json.tool", "sort", "uniq", "cut"}
_LAUNCHERS = frozenset({"timeout", "sh", "bash", "python", "python3"})
_URLS = ("http://", "localhost:", "127.0.0.1:")


def may_rely_on(line: str, path: str, workspace: str) -> bool:
    """False only for a line that does no more than call a server, wait, and look at other files."""
    # The shell itself reads what is redirected, and lists folders for a glob.
    if "<" in line or "*" in line:
        return True
    return any(_may_read(command, path, workspace) for command in flattened(commands_in(line)))


def _may_read(command: Command, path: str, workspace: str) -> bool:
    # By the whole name, since `./cat` is a program of the workspace's.
    program = command.name.text
    if program in _READ_NOTHING or (program in _LAUNCHERS and command.inner):
        return False
    if program not in _READ_THEIR_ARGUMENTS:
        return True
    if program == "grep" and any(_is_recursive(word.text) for word in command.arguments):
        return True
    return any(_may_name(word, path, workspace) for word in command.arguments if not word.text.startswith(_URLS))


def _is_recursive(argument: str) -> bool:
    return argument.startswith("-") and any(letter in argument for letter in "rRd")


def _may_name(word: Word, path: str, workspace: str) -> bool:
    name = posixpath.basename(path)
    if word.shape is not None:
        return True
    if name not in word.text:
        return False
    is_plain_path = word.text.endswith(f"/{name}") and not word.text.startswith(("-", "~", "@", "file:"))
    return not is_plain_path or posixpath.normpath(posixpath.join(workspace, word.text)) == path
