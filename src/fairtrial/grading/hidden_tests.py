"""Whether the tests in `files` were run. Without them, the environment's own tests would pass an idle agent."""

import fnmatch
import posixpath
import re

from fairtrial.core.runner_files import has_test_name, is_configuration, is_data, language_of
from fairtrial.grading.imports import imports
from fairtrial.grading.names import Names
from fairtrial.grading.reports import Run, file_of
from fairtrial.grading.suite import TestSuite

_FILTER = re.compile(
    r"-[kt]|--?(run|skip|deselect|ignore(-glob)?|exclude|lib|bins?|doc|package|project|shard)"
    r"|--test-?(name|path|skip).*|-Dtest|--tests",
    re.IGNORECASE,
)
_FIXTURE = re.compile(r"@.*fixture.*\n\s*(?:async )?def test")
_NO_SELECTION = {"test", "run", "discover", "unittest", "pytest", "vitest", "jest", "exec"}
_DECLARED_NAME = re.compile(r"""\b(?:def|fn|func|void|fun) (\w+)\(|\b(?:test|it)\(\s*["'`]([^"'`$]+)""")


class HiddenTests:
    def __init__(self, suite: TestSuite, has_junit: bool) -> None:
        self._suite, self._has_junit = suite, has_junit
        self.files = [file for file in suite.files if file in suite.hidden and self._is_meant_to_run(file)]

    def _is_meant_to_run(self, file: str) -> bool:
        """A base class, a fixture named `test_client` and a sample for a test to read all look like tests."""
        suite = self._suite
        if not suite.files[file] or is_configuration(file) or is_data(file):
            return False
        if has_test_name(file) and not file.endswith(".py"):
            return True
        if len(_FIXTURE.findall(suite.texts[file])) >= suite.files[file]:
            return False
        return not any(imports(text, file) for other, text in suite.texts.items() if other != file)

    def tests_of(self, file: str, run: Run) -> list[str]:
        if not self._has_junit and not file.endswith(".rs"):
            return [name for name in run.tests if file_of(name) == file]
        # These names do not start with the test's file.
        words = [function or title for function, title in _DECLARED_NAME.findall(self._suite.texts[file])]
        words.append(posixpath.basename(file).partition(".")[0])
        pattern = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, words))})(?!\w)")
        return [name for name in run.tests if file_of(name) == file or pattern.search(name)]

    def tests(self, run: Run) -> list[str]:
        return list(dict.fromkeys(name for file in self.files for name in self.tests_of(file, run)))

    def is_heard(self, file: str, run: Run) -> bool:
        return file in run.broken or bool(self.tests_of(file, run))

    def silent(self, run: Run) -> list[str]:
        """The files that gave no result, but for those that the command passes over to run others of them."""
        silent = [file for file in self.files if not self.is_heard(file, run)]
        heard = self.tests(run)
        if not heard:
            return silent
        words = self._suite.command.arguments
        if any(_FILTER.fullmatch(word.partition("=")[0]) for word in words):
            return []
        languages = {language_of(file) for file in self.files if file not in silent}
        choices = [word for word in words - _NO_SELECTION if re.search(r"^(?!-).*[a-zA-Z]{2}", word)]
        choices += [self._suite.build.as_pattern(word) for word in choices]
        choices = [word for word in choices if _selects(word, heard)]
        silent = [file for file in silent if language_of(file) in languages and file not in run.deselected]
        return [file for file in silent if not choices or any(_selects(word, [file]) for word in choices)]

    def passed_over(self, run: Run) -> list[str]:
        """Functions in pytest's style beside the classes that unittest ran."""
        if run.runners != {"unittest"}:
            return []
        names = []
        for file in self.files:
            text = self._suite.texts[file]
            for function in re.findall(r"(?m)^def (test_(?!suite\b)\w+)\(", text):
                if self.is_heard(file, run) and len(re.findall(rf"\b{function}\b", text)) == 1:
                    names.append(f"{file}::{function}")
        return names


def _selects(word: str, names: list[str]) -> bool:
    word = word.removeprefix("./").removesuffix("...")
    if any(word in name or fnmatch.fnmatchcase(file_of(name), f"*{word.replace('**/', '')}") for name in names):
        return True
    return bool(Names(names).matching(word))
