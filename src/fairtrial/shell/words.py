"""The words of a command, as the shell would give them to it."""

import re
from collections.abc import Mapping

from tree_sitter import Node

from fairtrial.shell.commands import Word

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
_C_ESCAPE = re.compile(r"""\\([abfnrtv\\'"]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_GLOB = re.compile(r"(?<!\\)[*?]|\[.+\]")
_BRACES = re.compile(r"(?<!\$)\{([^{}]*,[^{}]*)\}")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([\w./-]+))?\}")
_LOOK_UP = re.compile(r"(?:\$\(|`)\s*(?:which|command -v|type -[pP])\s+([\w.+-]+)\s*[)`]")
_USUAL_VARIABLES = {"SHELL": "sh", "PYTHON": "python"}
_COMPUTED = (
    "simple_expansion",
    "expansion",
    "command_substitution",
    "process_substitution",
    "arithmetic_expansion",
    "brace_expression",
)


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def words_of(node: Node, variables: Mapping[str, Word]) -> list[Word]:
    word = word_of(node, variables)
    if node.type in _COMPUTED and word.shape is None:
        return list(map(Word, word.text.split()))
    if node.type == "concatenation" and any(text_of(part) == "{" for part in node.children):
        if braces := _BRACES.search(word.text):
            before, after = word.text[: braces.start()], word.text[braces.end() :]
            shape = word.shape and _BRACES.sub("*", word.shape)
            return [Word(before + choice + after, shape) for choice in braces[1].split(",")]
    return [word]


def word_of(node: Node, variables: Mapping[str, Word]) -> Word:
    text = text_of(node)
    if node.type in _COMPUTED:
        # In quotes, the grammar may give an expansion the spaces before it.
        written = text.lstrip()
        return Word(text.removesuffix(written)) + _expanded(written, variables)
    if node.type == "raw_string":
        return Word(text[1:-1])
    if node.type == "ansi_c_string":
        return Word(_C_ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), text[2:-1]))
    if node.type == "string":
        return _in_quotes(node, variables)
    if node.child_count:
        return sum((word_of(part, variables) for part in node.children), Word(""))
    plain = _ESCAPE.sub(r"\1", text)
    return Word(plain, plain if _GLOB.search(text) else None)


def _in_quotes(node: Node, variables: Mapping[str, Word]) -> Word:
    source, word, position = node.text or b"", Word(""), 1

    def literal(stop: int) -> Word:
        return Word(_ESCAPE_IN_QUOTES.sub(r"\1", source[position:stop].decode(errors="replace")))

    for part in node.children:
        if part.type in _COMPUTED:
            word += literal(part.start_byte - node.start_byte) + word_of(part, variables)
            position = part.end_byte - node.start_byte
    return word + literal(-1)


def _expanded(text: str, variables: Mapping[str, Word]) -> Word:
    if variable := _VARIABLE.fullmatch(text):
        name, default = variable[1] or variable[2], variable[3]
        if name in variables:
            return variables[name]
        if default or name in _USUAL_VARIABLES:
            return Word(default or _USUAL_VARIABLES[name])
    if looked_up := _LOOK_UP.fullmatch(text):
        return Word(looked_up[1])
    return Word(text, "*")
