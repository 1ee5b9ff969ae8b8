"""Finds the commands of a shell line."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from fairtrial.shell import syntax
from fairtrial.shell.commands import ANY_WORD, Command, Word, flattened
from fairtrial.shell.launchers import launched_by
from fairtrial.shell.words import text_of, word_of, words_of

MOST_STEPS = 20_000
"""Commands and rounds of loops in one line. Loops in loops could make millions."""
_COMMANDS = ("command", "declaration_command", "unset_command")
_REDIRECTS = ("file_redirect", "herestring_redirect")
_SUBSTITUTION = re.compile(r"\\.|`((?:\\.|[^`\\])*)`|\$\((?!\()", re.DOTALL)
_PRINTS_SETTINGS = re.compile(
    r"\s*(\$\(|`)\s*(\S*/)?(ssh-agent|(py|rb|nod)env|conda|(micro)?mamba|brew|direnv|fnm|mise|opam|dircolors)\s[^;&|]*[)`]\s*"
)
"""What `eval` is given to set up a toolchain."""


class _TooLong(Exception):
    pass


def commands_in(line: str) -> list[Command]:
    try:
        return _Reader(line, {}, itertools.count()).commands()
    except (RecursionError, _TooLong):
        return [Command(Word(line), is_unread=True)]


class _Reader:
    def __init__(self, line: str, variables: dict[str, Word], steps: Iterator[int]) -> None:
        self._script = syntax.parse(line)
        self._line, self._variables, self._steps = line, variables, steps
        self._mentions = _bare_words(self._script.source.decode(errors="replace"))
        self._found: list[Command] = []

    def commands(self) -> list[Command]:
        root = self._script.root
        if not self._script.is_readable:
            return [Command(Word(self._line), is_unread=True)]
        for statement in root.children:
            if statement.has_error or (root.is_error and statement.type not in (*_COMMANDS, "list", "pipeline", ";")):
                self._leave_unread(statement.start_byte)
                break
            self._read(statement)
        return self._found

    def _leave_unread(self, start: int) -> None:
        # What is misread may be the end of the command before it.
        if self._found and not self._script.source[:start].rstrip(b" \t").endswith((b"\n", b";")):
            start = self._script.source.rfind(b"\n", 0, start) + 1
        text = self._script.source[start:].decode(errors="replace")
        bodies = [heredoc.body for name, heredoc in self._script.heredocs.items() if name in text]
        self._found.append(Command(Word("\n".join([text, *bodies])), is_unread=True))

    def _read(self, node: Node, redirects: tuple[Node, ...] = (), piped: Word | None = None) -> None:
        """`redirects` follow the statement, and belong to its last command. `piped` is what it gets on stdin."""
        if node.type in _COMMANDS:
            self._read_command(node, redirects, piped)
        elif node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            self._read(body, (*(each for each in node.children if each.type in _REDIRECTS), *redirects), piped)
        elif node.type == "pipeline":
            self._read_pipeline(node, redirects, piped)
        elif node.type in ("list", "negated_command"):
            *first, last = _statements(node)
            for statement in first:
                self._read(statement)
            self._read(last, redirects)
        elif node.type == "for_statement":
            self._read_loop(node)
        elif node.type == "function_definition" and not self._is_called(node):
            pass
        else:
            if node.type == "variable_assignment":
                self._note_assignment(node)
            elif node.type == "file_redirect":
                self._read_heredoc(node)
            elif node.type == "test_command":
                self._found.append(Command(Word("test")))
            for child in (*node.named_children, *redirects):
                self._read(child)

    def _read_pipeline(self, node: Node, redirects: tuple[Node, ...], piped: Word | None) -> None:
        *first, last = _statements(node)
        for statement in first:
            self._read(statement, (), piped)
            piped = self._printed_by(statement)
        self._read(last, redirects, piped)

    def _read_loop(self, node: Node) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        assert variable and body
        name, values = text_of(variable), []
        for value in node.children_by_field_name("value"):
            self._read(value)
            values += words_of(value, self._variables)
        if not values or name in _bare_words(text_of(body)):
            values = [ANY_WORD]
        for word in values:
            self._take_step()
            self._variables[name] = word
            self._read(body)
        self._variables.pop(name, None)

    def _is_called(self, function: Node) -> bool:
        name = function.child_by_field_name("name")
        return name is None or self._mentions[text_of(name)] != 1

    def _note_assignment(self, node: Node) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if name and value and value.type != "array":
            self._variables[text_of(name)] = word_of(value, self._variables)
            # Which of two assignments holds may depend on a branch.
            if self._mentions[text_of(name)] > 1:
                self._variables[text_of(name)] = Word(f"${text_of(name)}", "*")

    def _read_command(self, node: Node, redirects: tuple[Node, ...], piped: Word | None) -> None:
        words, settings, given = self._parts(node, redirects)
        for part in (*node.named_children, *redirects):
            self._read(part)
        if words:
            command = self._command(words, given or piped)
            for each in command.all():
                each.settings = [*each.settings, *settings]
            self._found.append(command)

    def _parts(self, node: Node, redirects: tuple[Node, ...]) -> tuple[list[Word], list[str], Word | None]:
        """Its words, its assignments and redirections, and the text that those put on its stdin."""
        words: list[Word] = []
        settings: list[str] = []
        given = None
        for part in (*node.children, *redirects):
            if part.type == "herestring_redirect":
                given = word_of(part.named_children[-1], self._variables)
            elif part.type == "file_redirect":
                # The grammar takes all words after `>` for its targets.
                targets = part.children_by_field_name("destination")
                operator = "".join(text_of(each) for each in part.children if each not in targets)
                target = word_of(targets[0], self._variables).text if targets else ""
                words += [word for each in targets[1:] for word in words_of(each, self._variables)]
                if heredoc := self._script.heredocs.get(target):
                    given = Word(re.sub(r"\\([$`\\])", r"\1", heredoc.body) if heredoc.expands else heredoc.body)
                else:
                    settings.append(operator + target)
            elif part.type == "variable_assignment" and not words:
                settings.append(word_of(part, self._variables).text)
            elif part.type == "command_name":
                words += words_of(part.children[0], self._variables)
            elif part.type not in ("comment", "subshell"):
                words += words_of(part, self._variables)
        return words, settings, given

    def _command(self, words: list[Word], stdin: Word | None) -> Command:
        self._take_step()
        command = Command(words[0], words[1:])
        if command.is_computed:
            return command
        launch = launched_by(command.program, command.arguments)
        if launch is None:
            return command
        command.arguments = launch.own
        command.inner = [self._command(argv, stdin) for argv in launch.commands if argv]
        for each in flattened(command.inner):
            each.settings = [*each.settings, *launch.settings]
        script = stdin if launch.reads_stdin else launch.script
        if script is not None and not _PRINTS_SETTINGS.fullmatch(script.text):
            command.inner += self._nested(script.text)
        return command

    def _take_step(self) -> None:
        if next(self._steps) >= MOST_STEPS:
            raise _TooLong

    def _nested(self, line: str) -> list[Command]:
        return _Reader(line, dict(self._variables), self._steps).commands()

    def _printed_by(self, statement: Node) -> Word | None:
        """The text that a shell after the pipe would run. None for a file, since scripts are not looked into."""
        node = statement
        redirects: tuple[Node, ...] = ()
        if statement.type == "redirected_statement" and (body := statement.child_by_field_name("body")):
            node, redirects = body, tuple(each for each in statement.children if each.type in _REDIRECTS)
        if node.type == "command":
            words, _, given = self._parts(node, redirects)
            program = words[0].text if words else ""
            if program == "cat":
                return given
            if program == "echo" or (program == "printf" and len(words) == 2):
                text = " ".join(word.text for word in words[1:] if word.text not in ("-e", "-n"))
                return Word(text.replace("\\n", "\n"))
        return Word("$unknown", "*")

    def _read_heredoc(self, redirect: Node) -> None:
        """Its substitutions run, whichever program gets the text."""
        target = redirect.child_by_field_name("destination")
        heredoc = self._script.heredocs.get(text_of(target)) if target else None
        if heredoc is None or not heredoc.expands:
            return
        position = 0
        while found := _SUBSTITUTION.search(heredoc.body, position):
            position = found.end()
            if found[1]:
                self._found += self._nested(found[1])
            elif found[0] == "$(":
                inside = _up_to_closing_bracket(heredoc.body, position)
                self._found += self._nested(inside)
                position += len(inside)


def _statements(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _bare_words(text: str) -> Counter[str]:
    """How often each is there, other than as `$name` or in a path."""
    return Counter(re.findall(r"(?<![\w${./-])\w[\w./-]*", text))


def _up_to_closing_bracket(text: str, start: int) -> str:
    depth = 1
    for mark in re.compile(r"""\\.|'[^']*'|"[^"]*"|[()]""").finditer(text, start):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0:
            return text[start : mark.start()]
    return text[start:]
