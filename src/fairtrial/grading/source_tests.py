"""Tests that are declared in the agent's source. The evaluation's must still run, and the agent's do not count."""

import asyncio
import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from fairtrial.core.runner_files import SHARED_FILES, is_configuration, language_of
from fairtrial.grading.blame import awaits_tests
from fairtrial.grading.code_text import whole
from fairtrial.grading.doc_tests import Doc, docs_in, module_of, with_docs
from fairtrial.grading.names import Names
from fairtrial.grading.ownership import Ruling
from fairtrial.grading.renames import Rename
from fairtrial.grading.reports import NOT_RUN, Run, file_of
from fairtrial.grading.snapshots import Snapshot
from fairtrial.grading.suite import TestSuite, is_source

_ELSEWHERE = "*"
_DOC_TEST = "(doc test"
_LARGEST = 2**20
_TEXT = (".md", ".rst", ".txt")
_PROMPTED = r">>>.*(?:\n.*\S.*)*|__test__|__doc__"
_FENCED = r"(?s:```(?:rust[^\n]*)?\n.*?```)"
_DECLARED = {
    "python": r"\b(?:def test|test_|Test[A-Z])\w*",
    "javascript": r"(?<![\w.$])(?:test|it)\b[.(].*|\.(?:test|it)\(\s*['\"`].*,.*",
    "rust": r"(?s)//[/!] *```.*?```|#\[(?:\w+::)?r?s?test\b[^(]*|\bdoc(?:test\b| *=)",
}


async def source_tests(
    ours: Snapshot,
    theirs: Snapshot,
    changed: Collection[str],
    rulings: dict[str, Ruling],
    suite: TestSuite,
    renames: list[Rename],
) -> "SourceTests":
    """Before the handover, while `ours` is untouched."""
    paths = [path for path in changed if language_of(path) in _DECLARED or path.endswith(_TEXT)]
    paths = [path for path in paths if is_source(ours, path) or is_source(theirs, path)]
    paths = [path for path in paths if path not in theirs.entries or theirs.entries[path].size <= _LARGEST]
    paths = [
        path for path in paths if not suite.is_handed_over(path) and (path not in rulings or rulings[path].content)
    ]
    await asyncio.gather(ours.load(paths), theirs.load(paths))
    before, after = {}, {}
    for path in paths:
        content = rulings[path].content if path in rulings else await theirs.read(path)
        old, new = ((each or b"").decode(errors="replace") for each in (await ours.read(path), content))
        signs = [_DECLARED[language_of(path)]] if language_of(path) else []
        if path.endswith((".py", *_TEXT)) and ">>>" in old + new and await _may_run_doctests(ours, suite):
            signs.append(_PROMPTED)
        if path.endswith(".md") and "Cargo.toml" in suite.present:
            signs.append(_FENCED)
        renamed = old
        for rename in renames:
            renamed = re.sub(whole(rename.old), rename.new, renamed)
        if _differ(signs, old, new) and _differ(signs, renamed, new):
            before[path], after[path] = old, new
    return SourceTests(before, after, suite)


def _differ(signs: list[str], old: str, new: str) -> bool:
    return any(sorted(re.findall(sign, old)) != sorted(re.findall(sign, new)) for sign in signs)


async def _may_run_doctests(ours: Snapshot, suite: TestSuite) -> bool:
    """Most examples in Python are never run, and a change to those is not worth a run without the work."""
    paths = [path for path in ours.entries if is_configuration(path) or posixpath.basename(path) in SHARED_FILES]
    paths = [path for path in (*paths, *suite.command.own_files) if is_source(ours, path)]
    await ours.load(paths)
    texts = [*suite.command.arguments, *suite.texts.values(), ours.box.env.get("PYTEST_ADDOPTS", "")]
    texts += [(await ours.read(path) or b"").decode(errors="replace") for path in paths]
    return any("doctest" in text for text in texts)


class SourceTests:
    """`before` and `after` hold the sources in which the agent may have added, changed or removed a test."""

    def __init__(self, before: dict[str, str], after: dict[str, str], suite: TestSuite) -> None:
        self._before, self._after, self._suite = before, after, suite

    def __bool__(self) -> bool:
        return bool(self._before)

    @cached_property
    def _their_docs(self) -> dict[str, dict[str, Doc]]:
        return {path: docs_in(path, text) for path, text in self._after.items()}

    @cached_property
    def _our_docs(self) -> dict[str, dict[str, Doc]]:
        return {path: docs_in(path, text) for path, text in self._before.items()}

    def _our_examples(self) -> Iterator[tuple[str, str, Doc]]:
        for path, docs in self._our_docs.items():
            yield from ((path, key, doc) for key, doc in docs.items() if doc.examples)

    @property
    def had_examples(self) -> bool:
        return any(self._our_examples())

    def _place_of(self, path: str, key: str) -> str | None:
        """The file that has the item now."""
        if key in self._their_docs[path]:
            return path
        moved_to = [each for each, docs in self._their_docs.items() if key in docs and key not in self._our_docs[each]]
        return moved_to[0] if key and moved_to else None

    # The evaluation's

    def restored(self, control: Run, baseline: Run) -> dict[str, bytes]:
        """The files that get the environment's examples back. `baseline` is a run that got as far as those."""
        replacements: dict[str, list[tuple[Doc, Doc]]] = {}
        outcomes = baseline.with_examples
        for path, key, ours in self._our_examples():
            tests = [name for name in outcomes if file_of(name) == path and _item_of(name) == ours.name]
            place = self._place_of(path, key)
            may_be_run = path in baseline.broken or path.endswith(".rs") or self._is_run_by_a_test(path)
            if place is None or not (tests or may_be_run):
                continue
            theirs = self._their_docs[place][key]
            is_rewritten = theirs.checks_as_much_as(ours) and not set(ours.examples) <= set(theirs.examples)
            if theirs.examples != ours.examples and not (is_rewritten and _may_change(tests, control, baseline)):
                replacements.setdefault(place, []).append((theirs, ours))
        return {path: with_docs(self._after[path], pairs).encode() for path, pairs in replacements.items()}

    def _is_run_by_a_test(self, path: str) -> bool:
        """Without the work, such a test may fail before it gets to this file."""
        texts = [text for text in self._suite.texts.values() if re.search(r"\btest(mod|file)\(", text)]
        return any(re.search(rf"\b{re.escape(module_of(path))}\b", text) for text in texts)

    def lost(self, run: Run, control: Run, baseline: Run) -> list[str]:
        """The environment's tests that did not run. One may move to another file, or go with its item."""
        heard = {_identity(name) for name in run.with_examples}
        lost = []
        for name, outcome in baseline.with_examples.items():
            if outcome.status == "skipped" or _identity(name) in heard:
                continue
            path, item = file_of(name), _item_of(name)
            if path.endswith(".rs") and _DOC_TEST not in name:
                if any(f"fn {item}(" in text and self._after[each] for each, text in self._before.items()):
                    lost.append(name)
            elif path in self._before:
                keys = [key for key, doc in self._our_docs[path].items() if doc.name == item and doc.examples]
                is_gone = bool(keys) and not any(self._place_of(path, key) for key in keys)
                if not (is_gone and _may_change([name], control, baseline)):
                    lost.append(name)
        return lost

    # The agent's

    def agents(self, run: Run, control: Run, required: Collection[str]) -> list[str]:
        """Those of its tests that are not to count."""
        suite = self._suite
        if not suite.has_hidden_tests and (control.is_clean or awaits_tests(control, suite)):
            # The evaluation's tests cannot show that it did the job.
            return []
        languages = suite.languages | {language_of(file_of(name)) for name in control.tests}
        names = Names(run.tests)
        asked_for = {name for wanted in required if names.is_test(wanted) for name in names.matching(wanted)}
        known = {_identity(name) for name in control.tests}
        found = []
        for name, outcome in run.tests.items():
            if name in control.tests or name in asked_for or language_of(file_of(name)) not in languages:
                continue
            if suite.is_handed_over(file_of(name)) or not self._is_from_source(name, outcome.declared_in):
                continue
            if file_of(name).endswith(".rs") and control.is_whole:
                is_ours = _identity(name) in known
            else:
                is_ours = self._is_named_by_us(name)
            if not is_ours:
                found.append(name)
        return found

    def _is_from_source(self, name: str, declared_in: str) -> bool:
        file = file_of(name)
        # Jest and Vitest say only that it was elsewhere, and a unit test in Rust is named for its crate.
        if declared_in == _ELSEWHERE or (file.endswith(".rs") and _DOC_TEST not in name):
            is_integration_test = file.endswith(".rs") and self._suite.holds(file)
            return not is_integration_test and language_of(file) in map(language_of, self._after)
        return (declared_in or file) in self._after

    def _is_named_by_us(self, name: str) -> bool:
        """A run without the work may not have got as far as naming its tests."""
        file, *titles = name.split("::")
        item = _item_of(name)
        is_documented = any(doc.name == item and doc.examples for doc in self._their_docs.get(file, {}).values())
        if _DOC_TEST in name or (is_documented and not file.endswith(".rs")):
            return any(doc.name == item for _, _, doc in self._our_examples())
        if language_of(file) == "javascript":
            return all(re.search(rf"""["'`]{re.escape(title)}["'`]""", self._our_text) for title in titles[-1:])
        if file.endswith(".rs"):
            # A macro may make up a name, so it takes a function of the agent's.
            return item in self._our_words or not any(f"fn {item}(" in text for text in self._after.values())
        return self._our_words.issuperset(name.partition("[")[0].split("::")[1:])

    @cached_property
    def _our_text(self) -> str:
        return "\n".join([*self._suite.texts.values(), *self._before.values()])

    @cached_property
    def _our_words(self) -> set[str]:
        return set(re.findall(r"\w+", self._our_text))


def _may_change(tests: list[str], control: Run, baseline: Run) -> bool:
    """The examples showed the old behaviour, and other tests ask for a new one."""
    outcomes = [baseline.with_examples[name] for name in tests]
    return not control.is_clean and all(each.status != "failed" or each.message == NOT_RUN for each in outcomes)


def _item_of(name: str) -> str:
    """`add`, of `calc.py::calc.add` or `src/lib.rs::Calc::add (doc test 2)`."""
    title = name.partition(_DOC_TEST)[0].rpartition("::")[2].strip()
    if not title or not language_of(file_of(name)):
        return module_of(file_of(name))
    return title.rpartition(".")[2]


def _identity(name: str) -> tuple[str, str]:
    """What stays of a name when its test moves to another file."""
    return _item_of(name), "".join(name.partition(_DOC_TEST)[1:])
