"""Parses a shell line with tree-sitter, and mends the common lines that its grammar gets wrong."""

import re
from collections.abc import Iterator
from functools import cache

import msgspec
import tree_sitter
import tree_sitter_bash
from tree_sitter import Node

MOST_REPAIRS = 200
LONGEST = 2**18
"""In bytes, without the heredocs. Reading takes some seconds for each megabyte."""
_HEREDOC = re.compile(rb"""<<(-?)[ \t]*((?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s;&|<>()'"\\])+)""")
_REST_OF_LINE = re.compile(rb"""(?:\\.|(?<=\s)#[^\n]*|'[^']*'|"(?:\\.|[^"\\])*"|[^\n])*+\n""", re.DOTALL)
_ESCAPED_START = re.compile(rb"(\n+)\\([^'\n])")
_TIMED_BLOCK = re.compile(rb"time[ \t]+(\(|(\{|for|while|until|if|case)\s)")
_MARK = "fairtrial-heredoc-"
_HOLD_WORDS = ("command", "file_redirect", "declaration_command", "unset_command")


class Heredoc(msgspec.Struct):
    body: str
    expands: bool


class Script(msgspec.Struct):
    source: bytes
    root: Node
    heredocs: dict[str, Heredoc]
    """By the name that stands for each in the source, where `<<EOF` has become `< NAME`."""
    is_readable: bool


@cache
def _language() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def tree_of(source: bytes) -> Node:
    return tree_sitter.Parser(_language()).parse(source).root_node


def parse(line: str) -> Script:
    source = line.encode(errors="replace") + b"\n"
    heredocs: dict[str, Heredoc] = {}
    for _ in range(MOST_REPAIRS):
        root = tree_of(source)
        mended = _with_first_repair(source, root, heredocs)
        if mended is None:
            return Script(source, root, heredocs, is_readable=len(source) <= LONGEST)
        source = mended
    return Script(source, tree_of(source), heredocs, is_readable=False)


def descendants(root: Node) -> Iterator[Node]:
    """In the order of the source."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.children)


def _with_first_repair(source: bytes, root: Node, heredocs: dict[str, Heredoc]) -> bytes | None:
    """One at a time, since the tree cannot be trusted past a place that the grammar misread."""
    end = 0
    for node in descendants(root):
        if node.start_byte > LONGEST:
            break
        if node.child_count:
            continue
        start, parent = node.start_byte, node.parent
        if node.type in ("<<", "<<-") and not (parent and parent.type == "binary_expression"):
            if heredoc := _HEREDOC.match(source, start):
                return _without_heredoc(source, heredoc, heredocs)
        # Two substitutions in a row are taken for one with an empty one inside.
        if node.type == "``" and node.end_byte - start > 2:
            return source[: node.end_byte - 1] + b'""' + source[node.end_byte - 1 :]
        # A word that goes on in the next line is taken for two.
        if source[end:start] == b"\\\n":
            return source[:end] + source[start:]
        # Before a backslash, and after a long pipeline, the next line is taken for more arguments.
        if node.type == "word" and (escaped := _ESCAPED_START.match(source, start)):
            return source[: escaped.end(1)] + b"'" + escaped[2] + b"'" + source[escaped.end() :]
        # `time` is taken for a program, and a block after it for its arguments.
        if node.type == "word" and parent and parent.type == "command_name" and _TIMED_BLOCK.match(source, start):
            return source[: node.end_byte] + b";" + source[node.end_byte :]
        if node.type != "comment":
            starts_a_line = b"\n" in source[end:start].replace(b"\\\n", b"")
            if starts_a_line and source[end - 1 : end] not in b";|&" and _continues_a_command(node, end):
                return source[:end] + b";" + source[end:]
            end = node.end_byte
    return None


def _continues_a_command(node: Node, end_of_last: int) -> bool:
    holder = node.parent
    while holder and holder.start_byte >= end_of_last:
        holder = holder.parent
    return holder is not None and holder.type in (*_HOLD_WORDS, "redirected_statement")


def _without_heredoc(source: bytes, operator: re.Match[bytes], heredocs: dict[str, Heredoc]) -> bytes:
    """The grammar fails on most of what may follow `<<EOF` on its line, such as `2>&1 | tail` or `; ls`."""
    delimiter = re.sub(rb"""['"\\]""", b"", operator[2])
    line = _REST_OF_LINE.match(source, operator.end())
    start = line.end() if line else len(source)
    indent = rb"\t*" if operator[1] else b""
    last = re.compile(rb"^" + indent + re.escape(delimiter) + rb"(\n|(?=\)))", re.MULTILINE).search(source, start)
    stop, after = last.span() if last else (len(source), len(source))
    name = f"{_MARK}{len(heredocs)}"
    heredocs[name] = Heredoc(source[start:stop].decode(errors="replace"), expands=delimiter == operator[2])
    return source[: operator.start()] + b"< " + name.encode() + source[operator.end() : start] + source[after:]
