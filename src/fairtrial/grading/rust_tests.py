"""Rust keeps unit tests in the files that they test, as modules under `#[cfg(test)]`."""

import re

_MODULE = re.compile(rb"#\[cfg\(test\)\]\s*(?:#\[[^\]]*\]\s*)*(?:pub(?:\([^)]*\))?\s+)?mod\s+(\w+)\s*([{;])")
_TOKEN = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|[{}]|#\[cfg\(test\)\]""", re.DOTALL
)


def _test_modules(source: bytes) -> list[tuple[int, int]]:
    """Where each one at the top level starts and ends."""
    spans, depth = [], 0
    start: int | None = None
    for token in _TOKEN.finditer(source):
        if token[0] == b"{":
            depth += 1
        elif token[0] == b"}":
            depth -= 1
            if depth == 0 and start is not None:
                spans.append((start, token.end()))
                start = None
        elif depth == 0 and (module := _MODULE.match(source, token.start())):
            if module[2] == b";":
                spans.append(module.span())
            else:
                start = module.start()
    return spans


def split_tests(source: bytes) -> tuple[bytes, list[bytes]]:
    """The file without its test modules, and those."""
    spans = _test_modules(source)
    modules = [source[start:end] for start, end in spans]
    for start, end in reversed(spans):
        source = source[:start] + source[end:]
    return source, modules


def with_our_tests(ours: bytes, theirs: bytes) -> bytes:
    """The agent's file, with the environment's test modules in place of its own."""
    _, wanted = split_tests(ours)
    code, modules = split_tests(theirs)
    if modules == wanted:
        return theirs
    for module in wanted:
        # The agent may have kept the module under another condition, such as one that is never true.
        name = _MODULE.findall(module)[0][0]
        code = re.sub(rb"(?m)^((?:pub )?mod\s+%s\b)" % name, rb"#[cfg(any())] \1", code)
    return b"\n".join([code, *wanted, b""])
