"""How the process of today differs from that of an earlier sitting, whichever cell is concerned."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from fairtrial.core.answers import is_within
from fairtrial.core.trees import digest
from fairtrial.records.repository import commit_at, refs_at
from fairtrial.records.sittings import Module, Sitting, Use
from fairtrial.reuse.files import EMPTY, INSTALLED, LINK, MISSING, OUTPUT, TOO_MANY
from fairtrial.reuse.looks import Aspect, fact_of, label_of, split_aspect
from fairtrial.reuse.modules import code_digest
from fairtrial.reuse.places import may_be_a_log
from fairtrial.reuse.present import Present
from fairtrial.reuse.programs import SCRIPTS, own_program
from fairtrial.reuse.variables import SET, is_of_the_machine, is_spelled_in, may_be_meant_by

_LOGS = re.compile(r"\.(log|out)(\.\d+)?$")
# Only Python or Node itself reads these, and that is heard. Any other file may be read by an extension, unheard.
_TEXT = re.compile(
    r"\.(md|rst|py|pyi|ipynb|[cm]?ts|tsx)$|(^|/)(LICENSE|\.gitignore|\.gitattributes|\.gitlab-ci\.yml)$|^\.github/"
)


Kind = Literal["module", "loaded", "checked", "judged", "unread", "other"]
_KINDS: dict[Use, Kind] = {
    "read": "other",
    "read back": "other",
    "listed": "other",
    "loaded": "loaded",
    "checked": "checked",
    "judged": "judged",
}


class Difference(NamedTuple):
    what: str
    kind: Kind = "other"
    """The next three after `module` say who read a file, and `unread` one that nothing was heard to read."""
    has_effect: bool = False
    """Of a module: loading it may now change something outside it in another way."""
    is_sure: bool = True
    """False when nothing shows that the sitting could have used it."""
    is_written: bool = False
    """The sitting changed it itself."""
    asked_as: str = ""
    """The name of its sighting, where that is not `what`."""


class Differences:
    def __init__(self, sitting: Sitting, present: Present) -> None:
        self._sitting, self._present, self._files = sitting, present, present.files
        self._old, self._new = sitting.snapshot, present.snapshot
        self.started_program = bool(sitting.seen("program"))

    def may_be_imported_late(self, name: str) -> bool:
        """A module that loads as the agent works may use any that was loaded before it, but seldom one of evals/."""
        late = self._sitting.seen("imported")
        return bool(late) and (not name.startswith("evals/") or "evals" in "\n".join([*late, self._text_of(late)]))

    @cached_property
    def in_modules(self) -> list[Difference]:
        old, new = self._old_modules(), self._new.modules
        found = []
        for name in sorted(old.keys() | new.keys()):
            before, now = old.get(name), new.get(name)
            if before and now and (before.source == now.source or (before.code and before.code == now.code)):
                continue
            effects = [each.effects if each else "" for each in (before, now)]
            is_known = None not in effects
            has_effect = not is_known or effects[0] != effects[1]
            found.append(Difference(name, "module", has_effect, is_sure=is_known or bool(before and now)))
        return found

    def _old_modules(self) -> dict[str, Module]:
        """By today's names, since one beside the project may have moved with it."""
        modules = {}
        for name, module in self._old.modules.items():
            places = self._files.places_of(name, self._old.root) if os.path.isabs(name) else []
            modules[next((place for place in places if place in self._new.modules), name)] = module
        return modules

    @cached_property
    def in_the_rest(self) -> list[Difference]:
        if not self._old.is_broad:
            return [Difference("what the evaluation depends on")]
        return [
            *self._in_late_imports(),
            *self._in_used_files(),
            *self._in_programs(),
            *self._in_given_places(),
            *self._in_other_files(),
            *self._in_process(),
        ]

    def _in_late_imports(self) -> Iterator[Difference]:
        for name, digests in self._sitting.seen("imported").items():
            places = self._files.places_of(name, self._old.root)
            if not places or any(digests.isdisjoint(_source_digests(place)) for place in places):
                yield Difference(name)

    def _in_used_files(self) -> Iterator[Difference]:
        seen, written = self._sitting.seen, self._sitting.seen("written")
        for use, kind in _KINDS.items():
            for name, digests in seen(use).items():
                aspect, file = split_aspect(name)
                if aspect:
                    if self._has_other_fact(aspect, file, digests):
                        yield Difference(label_of(aspect, file), kind, is_sure=False, asked_as=name)
                    continue
                is_log = "appended" in written.get(name, ()) and os.path.isabs(name)
                if is_log or (use == "listed" and not os.path.isabs(name)):
                    continue
                now = set(map(self._files.digest, self._files.places_of(name, self._old.root))) or {MISSING}
                # What the process wrote before it read it, it would write again.
                is_same = now <= digests | {MISSING} if use == "read back" else len(now | digests) == 1
                if not is_same:
                    yield Difference(_label(name, use), kind, is_written=name in written)

    def _has_other_fact(self, aspect: Aspect, name: str, facts: set[str]) -> bool:
        seen = self._sitting.seen
        is_written = is_within(name, seen("written")) or name in self._above_written
        if is_written or name in seen("made") or name in seen("filled") or name in self._present.watch.outputs:
            return False
        now = {fact_of(aspect, place, self._files) for place in self._files.places_of(name, self._old.root)}
        return len((now or {MISSING}) | facts) > 1

    def _in_programs(self) -> Iterator[Difference]:
        for name, digests in self._sitting.seen("started").items():
            program = own_program(os.path.join(self._files.root, name) if "/" in name else name)
            if digests != {self._present.watch.program_digest(program or "")}:
                yield Difference(f"the program {name}")
        for name, commits in self._sitting.seen("commit").items():
            if commits != {refs_at(self._files.root).get(name) if name else commit_at(self._files.root)}:
                yield Difference(f"the commit of {name}" if name else "the git commit")
        if any(digests != {self._present.programs_packages} for digests in self._sitting.seen("packages").values()):
            yield Difference("node_modules or a virtual environment", is_sure=False)

    def _in_given_places(self) -> Iterator[Difference]:
        found = self._sitting.seen("found")
        now: dict[str, set[str]] = {}
        for top in self._sitting.seen("given"):
            for place in self._files.places_of(top, self._old.root):
                for rest, today in self._present.files_at(place, self._old.root).items():
                    now.setdefault(top + rest, set()).add(today)
        for name in sorted((found.keys() | now.keys()) - self._heard):
            is_only_for_python = _TEXT.search(name) and not self.started_program and not self._is_spelled(name)
            if (
                found.get(name) != now.get(name)
                and not is_only_for_python
                and not self._was_filled(name, now.get(name))
            ):
                yield Difference(name, "unread", is_sure=False)

    def _was_filled(self, name: str, now: set[str] | None) -> bool:
        """By a program or an extension, and not edited since. It may have been another run's."""
        filled = self._sitting.seen("filled")
        if name in filled:
            return may_be_a_log(name) or now is None or now <= filled[name]
        return name in self._present.watch.outputs and (may_be_a_log(name) or name not in self._sitting.seen("found"))

    @cached_property
    def _above_written(self) -> set[str]:
        return {str(folder) for name in self._sitting.seen("written") for folder in Path(name).parents}

    @cached_property
    def _heard(self) -> set[str]:
        """The files that are compared as modules, or by what was heard of them."""
        uses: tuple[Use, ...] = ("imported", "written", "read", "loaded", "checked", "judged", "read back")
        return {*self._old.modules, *self._new.modules}.union(*map(self._sitting.seen, uses))

    def _in_other_files(self) -> Iterator[Difference]:
        old, new, seen = self._old.files, self._new.files, self._sitting.seen
        names = {name for name, _ in old.items() ^ new.items()} | seen("moved").keys()
        for name in sorted(names - self._heard):
            before, now = old.get(name), new.get(name)
            is_listed = None in (before, now) and self._is_in_listed_folder(name)
            if any(each and each.startswith(OUTPUT) for each in (before, now)):
                continue
            if _LOGS.search(name) and not self._may_be_an_input_log(name):
                continue
            if name in self._present.watch.outputs and not is_listed:
                continue
            is_link = any(each and each.startswith(LINK) for each in (before, now))
            if _TEXT.search(name) and not (self.started_program or is_listed or is_link or self._is_spelled(name)):
                if (before and now) or not self._is_mentioned(name):
                    continue
            if before and now:
                yield Difference(name, "unread", is_sure=name != TOO_MANY and self._could_be_read(name))
            else:
                # Such as a marker or a lock file.
                could_be_used = self.started_program or Path(name).name in self._code
                is_sure = is_listed or (could_be_used and (before or now) != EMPTY)
                yield Difference(name, "other" if is_listed else "unread", is_sure=is_sure)

    def _could_be_read(self, name: str) -> bool:
        """Unheard, by a program or an extension. Otherwise it is more likely a note, or the output of `tee`."""
        is_named = any(part in self._code for part in Path(name).parts)
        return self.started_program or is_named or self._is_in_listed_folder(name)

    def _may_be_an_input_log(self, name: str) -> bool:
        """A program may have been given it, and the run itself left it alone."""
        folder = Path(name).parent.name
        is_named = Path(name).name in self._code or (bool(folder) and self._is_mentioned(folder))
        return self.started_program and is_named and name in self._old.files and name not in self._sitting.seen("moved")

    def _is_in_listed_folder(self, name: str) -> bool:
        """A new folder shows in the listing of the one above it."""
        listed = self._sitting.seen("listed")
        return any(str(folder) in listed for folder in Path(name).parents if str(folder) != "." or "/" not in name)

    def _is_spelled(self, name: str) -> bool:
        """With its folder, or by a pattern, as in a query. Python would have listed the folder or read the file."""
        path = Path(name)
        if path.suffix == ".py" or not path.parent.name or str(path.parent) in self._sitting.seen("listed"):
            return False
        start = f"{path.parent.name}/"
        return f"{start}{path.name}" in self._code or f"{start}*{path.suffix}" in self._code

    def _is_mentioned(self, name: str) -> bool:
        """Then the code may ask whether it exists, or try to import it."""
        path = Path(name)
        word = path.parent.name if path.stem == "__init__" else path.stem
        return re.search(rf"\b{re.escape(word)}\b", self._code) is not None

    def _in_process(self) -> Iterator[Difference]:
        old, new = self._old, self._new
        for name in sorted({name for name, _ in old.variables.items() ^ new.variables.items()}):
            # A missing key is the usual thing to mend.
            is_key = SET in (old.variables.get(name), new.variables.get(name))
            if is_spelled_in(self._code, name):
                yield Difference(f"the variable {name}", is_sure=not is_key)
            elif not is_of_the_machine(name):
                yield Difference(f"the variable {name}", is_sure=not is_key and may_be_meant_by(self._code, name))
            elif name == "PYTHONPATH" and any(map(os.path.isabs, self._sitting.seen("imported"))):
                yield Difference(f"the variable {name}")
        for name in sorted({name for name, _ in old.packages.items() ^ new.packages.items()}):
            is_new = name not in old.packages
            yield Difference("Python's version" if name == "Python" else f"the package {name}", is_sure=not is_new)

    @cached_property
    def _code(self) -> str:
        """All of the user's that the sitting ran. Where it has changed since, that is a difference of its own."""
        scripts = [
            name for name in self._sitting.seen("read") if name.endswith(SCRIPTS) and not name.startswith(INSTALLED)
        ]
        return "\n".join([self._present.code.modules.text, self._text_of([*self._sitting.seen("imported"), *scripts])])

    def _text_of(self, names: Iterable[str]) -> str:
        texts = []
        for name in names:
            for place in self._files.places_of(name, self._old.root):
                with suppress(OSError):
                    texts.append(Path(place).read_text(errors="replace"))
        return "\n".join(texts)


def _source_digests(path: str) -> Iterator[str]:
    with suppress(OSError):
        source = Path(path).read_bytes()
        yield digest(source)
        yield code_digest(source, path)


def _label(name: str, use: str) -> str:
    if name.startswith(INSTALLED):
        return f"the installed file {name.removeprefix(INSTALLED)}"
    return f"the list of files in {name}" if use == "listed" else name
