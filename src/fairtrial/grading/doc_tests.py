"""Finds the examples in the documentation of a source file, and puts an earlier version of them back."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fairtrial.grading.skips import parse

_PROMPTED = re.compile(r"(?m)^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|$)).*)*")
_FENCED = re.compile(r"(?ms)^\s*(?:```|~~~).*?^\s*(?:```|~~~)")
_NOT_RUN = re.compile(r"doctest:.*\+SKIP|\A\s*(?:```|~~~).*\b(ignore|no_run|text)\b")
_RUST_ITEM = re.compile(
    r"(?m)^(?P<doc>(?:[ \t]*(?:///.*|#\[.*)\n)*)[ \t]*(?:pub(?:\(.*?\))? +)?(?:(?:const|async|unsafe|extern \S+) +)*"
    r"(?:(?P<kind>fn|struct|enum|union|trait|type|const|static|mod|macro_rules!) +(?P<name>\w+)|impl\b(?P<owner>[^{]*))"
)


@dataclass(frozen=True)
class Doc:
    """The documentation of one item, or the place for it."""

    name: str
    start: int
    end: int
    text: str
    examples: list[str]
    after: str = ""
    """What must follow another text that is put here."""

    def checks_as_much_as(self, other: "Doc") -> bool:
        return all(own >= theirs for own, theirs in zip(self._weights(), other._weights(), strict=True))

    def _weights(self) -> tuple[int, int, int]:
        """How many examples run, how many results they check, and how often they use the item."""
        run = [example for example in self.examples if not _NOT_RUN.search(example)]
        checks = sum(len(re.findall(r"\bassert|\A>>>.*(?:\n\.\.\..*)*\n(?!\.\.\.)", example)) for example in run)
        return len(run), checks, len(re.findall(rf"\b{re.escape(self.name)}\b", "\n".join(run)))


def docs_in(path: str, text: str) -> dict[str, Doc]:
    """By a key that tells the items of one file apart."""
    if not text:
        return {}
    if path.endswith(".py"):
        return _python_docs(path, text)
    if path.endswith(".rs"):
        return _rust_docs(path, text)
    if path.endswith((".md", ".rst", ".txt")):
        return {"": Doc(module_of(path), 0, len(text), text, _examples(_PROMPTED, text) or _examples(_FENCED, text))}
    return {}


def module_of(path: str) -> str:
    """The name of the item that stands for the whole file."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return posixpath.basename(folder) if name in ("__init__", "mod") else name


def with_docs(text: str, replacements: list[tuple[Doc, Doc]]) -> str:
    """Each pair is a doc of this text, and the one to take its place."""
    for place, wanted in sorted(replacements, key=lambda pair: pair[0].start, reverse=True):
        text = text[: place.start] + wanted.text + place.after + text[place.end :]
    return text


def _examples(pattern: re.Pattern[str], text: str) -> list[str]:
    return [re.sub(r"(?m)^[ \t]+|[ \t\r]+$", "", example).strip() for example in pattern.findall(text)]


def _python_items(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, list[ast.stmt]]]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield prefix + node.name, node.body
        if isinstance(node, ast.ClassDef):
            yield from _python_items(node.body, f"{prefix}{node.name}.")


def _python_docs(path: str, text: str) -> dict[str, Doc]:
    tree, lines = parse(text), text.split("\n")

    def offset(line: int, column: int) -> int:
        """Python counts a column in bytes."""
        return sum(len(each) + 1 for each in lines[: line - 1]) + len(lines[line - 1].encode()[:column].decode())

    docs: dict[str, Doc] = {}
    for key, body in [("", tree.body), *_python_items(tree.body, "")]:
        # A property's setter has the name of its getter, and an overload that of its function.
        if not body or (key in docs and docs[key].examples):
            continue
        first, name = body[0], key.rpartition(".")[2] or module_of(path)
        line = min(node.lineno for node in [first, *getattr(first, "decorator_list", ())])
        start = offset(line, first.col_offset)
        if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant) and isinstance(first.value.value, str):
            end = offset(first.end_lineno or line, first.end_col_offset or 0)
            docs[key] = Doc(name, start, end, text[start:end], _examples(_PROMPTED, first.value.value))
        else:
            before = text[offset(line, 0) : start]
            docs[key] = Doc(name, start, start, "", [], after="; " if before.strip() else f"\n{before}")
    return docs


def _rust_docs(path: str, text: str) -> dict[str, Doc]:
    def doc(name: str, start: int, end: int, mark: str) -> Doc:
        comment, rest = "", ""
        for line in text[start:end].splitlines(keepends=True):
            if line.lstrip().startswith(mark):
                comment += line
            else:
                rest += line
        return Doc(name, start, end, comment, _examples(_FENCED, comment.replace(mark, "")), after=rest)

    inner = re.search(r"(?m)(?:^//!.*\n)+", text)
    start, end = inner.span() if inner else (0, 0)
    docs, owner = {"": doc(module_of(path), start, end, "//!")}, ""
    for item in _RUST_ITEM.finditer(text):
        if not item[0].startswith((" ", "\t")):
            owner = ""
        if item["name"]:
            docs.setdefault(f"{owner} {item['kind']} {item['name']}", doc(item["name"], *item.span("doc"), "///"))
        if not item[0].startswith((" ", "\t")):
            owner = (item["owner"] or item["name"] or "").strip()
    return docs
