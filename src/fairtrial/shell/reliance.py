"""Whether a shell line may take a file for its instructions, or for what to expect."""

import posixpath

from fairtrial.shell.commands import Command, Word, flattened
from fairtrial.shell.reading import commands_in

# What curl and wget read, they only send.
_READ_NOTHING = frozenset(
    {"curl", "wget", "nc", "sleep", "seq", "echo", "printf", "test", "ls", "true", "false", ":", "exit", "break"}
)
_SHOW = frozenset({"cat", "head", "tail", "wc", "grep"})
_SUBSTITUTIONS = ("$(", "`", "<")


def may_rely_on(line: str, path: str) -> bool:
    """False only for a line that does no more than call a server, wait, and look at what came of it."""
    name = posixpath.basename(path)
    if "<" in line and (name in line or "*" in line):
        return True
    commands = flattened(commands_in(line))
    if any(command.is_unread or not _is_plain(command) for command in commands):
        return True
    readers = [command for command in commands if command.program not in _READ_NOTHING]
    if not any(_may_name(word, name) for command in readers for word in command.arguments):
        return False
    # To compare two files takes a substitution, or a program that can hold both.
    return any(mark in line for mark in _SUBSTITUTIONS) or any(map(_can_compare, readers))


def _is_plain(command: Command) -> bool:
    """`./cat` is a program of the workspace's."""
    if command.inner:
        return command.program in ("timeout", "sh", "bash") and not command.is_computed
    return command.name.text in _READ_NOTHING | _SHOW | {"jq"}


def _may_name(word: Word, name: str) -> bool:
    return name in word.text or word.shape is not None


def _can_compare(command: Command) -> bool:
    options = [word.text for word in command.arguments if word.text.startswith("-")]
    return command.program == "jq" or (command.program == "grep" and any("f" in option for option in options))
