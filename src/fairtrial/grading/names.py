"""Finds the tests that a name in `require` means."""

import re
from collections.abc import Iterable
from functools import cached_property

_SEPARATORS = re.compile(r"(?:::|[\s./>›#])+")
_EXTENSION = re.compile(r"\.(py|go|rs|[cm]?[jt]sx?)(?=$|::|\s)")


def _plain(name: str) -> str:
    """The same for `a/b.py::C::d`, `a.b.C.d` and `a/b.py > C > d`."""
    return _SEPARATORS.sub(" ", _EXTENSION.sub("", name)).strip()


def _parts(name: str) -> list[str]:
    file, *titles = name.split("::")
    parts = re.split(r"[./]", _EXTENSION.sub("", file)) if " " not in file else [file]
    for title in titles:
        # Go writes a subtest after a slash, and pytest its parameters in brackets.
        parts += title.split("/") if file.endswith(".go") else [title]
    return [_plain(part) for part in parts]


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)

    def matching(self, wanted: str) -> list[str]:
        """The tests of that name, or else all in the file, folder or group of that name."""
        # unittest prints `test_add (module.Class)`, and from 3.11 `test_add (module.Class.test_add)`.
        if printed := re.fullmatch(r"(\w+) \(([\w.]+?)(\.\1)?\)", wanted):
            wanted = f"{printed[2]}.{printed[1]}"
        tests, groups = self._index
        return list(tests.get(_plain(wanted)) or groups.get(_plain(wanted)) or ())

    def is_test(self, wanted: str) -> bool:
        return _plain(wanted) not in self._index[1] or _plain(wanted) in self._index[0]

    @cached_property
    def _index(self) -> tuple[dict[str, dict[str, None]], dict[str, dict[str, None]]]:
        tests: dict[str, dict[str, None]] = {}
        groups: dict[str, dict[str, None]] = {}
        for name in self._names:
            parts = _parts(name)
            without_parameters = _parts(re.sub(r"(?s)\[.*\]$", "", name))
            for start in range(len(parts)):
                tests.setdefault(" ".join(parts[start:]), {})[name] = None
            for start in range(len(without_parameters)):
                for end in range(start + 1, len(without_parameters) + 1):
                    groups.setdefault(" ".join(without_parameters[start:end]), {})[name] = None
            tests.setdefault(f"{_plain(name.partition('::')[0])} {parts[-1]}", {})[name] = None
        return tests, groups
