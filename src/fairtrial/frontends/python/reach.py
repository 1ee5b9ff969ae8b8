"""What a body or a judge can reach in this process, found by following the names that its code uses.

One that reaches only `c`, plain values and pure functions depends on nothing else, and can run on recorded turns.
"""

import builtins
import dataclasses
import dis
import enum
import functools
import logging
import marshal
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import msgspec

from fairtrial.agents.base import Agent
from fairtrial.authoring.expectation import expect
from fairtrial.authoring.suites import Case
from fairtrial.core.callers import is_users
from fairtrial.core.trees import digest
from fairtrial.core.values import described
from fairtrial.frontends.base import Foreign
from fairtrial.frontends.inputs import Reach


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PURE = _names(
    """
    _abc _collections _decimal _functools _heapq _json _operator _struct abc ast asyncio base64 binascii bisect
    builtins calendar collections contextlib copy csv dataclasses datetime decimal difflib enum fairtrial fnmatch
    fractions functools hashlib heapq html inspect ipaddress itertools json keyword logging math numbers operator
    pathlib pprint random re shlex statistics string struct textwrap time token tokenize tomllib traceback types
    typing unicodedata uuid warnings zlib zoneinfo
    """
)
_WITHOUT_STATE = _names(
    """
    _io annotated_types attr attrs bs4 configparser dateutil deepdiff genericpath gzip io jinja2 jmespath jsonschema
    Levenshtein lxml markdown msgspec nltk numpy orjson packaging pandas platform posixpath pydantic pydantic_core
    pytest rapidfuzz regex rouge_score sacrebleu scipy sklearn sqlglot sqlparse sympy sys tiktoken typing_extensions
    urllib.parse xml yaml zipfile
    """
)
"""These may read a file or be upgraded, and keep nothing that an agent could change."""
_CLOCKS = {
    "time": _names("time time_ns monotonic monotonic_ns perf_counter perf_counter_ns strftime localtime gmtime ctime"),
    "datetime": _names("now utcnow today"),
    "asyncio": _names("wait_for timeout timeout_at get_running_loop get_event_loop"),
}
_STATEFUL = {
    "asyncio": _names("create_subprocess_exec create_subprocess_shell open_connection start_server Event Lock Queue"),
    "sys": _names("modules stdout stderr"),
    "contextlib": _names("redirect_stdout redirect_stderr chdir"),
    "random": _names("seed setstate"),
    "warnings": _names("catch_warnings simplefilter filterwarnings"),
    "builtins": _names("eval exec __import__ globals setattr input"),
}
_PLAIN_IN_OS = _names("path sep linesep getenv fspath PathLike stat urandom getcwd cpu_count")
_READING = _names("open read_text read_bytes")
_LOOKING = _names("exists isfile isdir getsize getmtime is_file is_dir stat glob rglob iterdir")
_WRITING = _names("write_text write_bytes unlink mkdir touch addHandler addFilter setLevel")
_GIVEN = "an object in its cases or flags"
_WRITING_MODE = re.compile(r"[wx][bt+]{0,2}|r[bt]?\+[bt]?")
_SCALARS = (str, bytes, int, float, complex, type(None), range, re.Pattern, PurePath)
_OF_PLAIN_VALUES = (
    "datetime",
    "decimal",
    "fractions",
    "uuid",
    "zoneinfo",
    "pydantic.networks",
    "pydantic_core._pydantic_core",
)


def reach_of(things: Iterable[object], root: Path) -> Reach:
    walk = _Walk(str(root))
    for thing in things:
        try:
            walk.visit(thing, "its judge" if callable(thing) else _GIVEN)
        except RecursionError:
            walk.note_state("a deeply nested value")
    reach = walk.reach
    reach.code = digest(" ".join(walk.code))
    reach.values = digest(" ".join(walk.values)) if walk.values else ""
    return reach


def is_scalar(value: object) -> bool:
    return isinstance(value, (*_SCALARS, enum.Enum)) or type(value).__module__ in _OF_PLAIN_VALUES


def is_builtin_data(value: object) -> bool:
    return _plain_form(value) is not None


def _plain_form(value: Any) -> bytes | None:
    try:
        # Later versions write an object differently when something else refers to it too.
        return marshal.dumps(value, 2)
    except ValueError:
        return None


class _Walk:
    def __init__(self, root: str) -> None:
        self.reach = Reach()
        self.code: list[str] = []
        self.values: list[str] = []
        self._root = root
        self._seen: dict[int, object] = {}

    def note_state(self, name: str) -> None:
        self.reach.is_open = True
        self.reach.stateful = self.reach.stateful or name

    def visit(self, item: Any, name: str, attributes: frozenset[str] = frozenset()) -> None:
        """`attributes` are all that the code which names it asks of anything."""
        if isinstance(item, ModuleType):
            return self._module(item, name, attributes)
        if item is expect or isinstance(item, logging.Logger):
            return None
        if isinstance(item, enum.Enum):
            self.values.append(described(item))
            return self.visit(type(item), name)
        if is_scalar(item):
            text = repr(item.pattern) + str(item.flags) if isinstance(item, re.Pattern) else described(item)
            return self.values.append(text.replace(self._root, "."))
        if isinstance(item, type | FunctionType | BuiltinFunctionType) and not belongs_to_user(item):
            return self._library_function(item, name, attributes)
        if id(item) not in self._seen:
            self._seen[id(item)] = item
            self._object(item, name)

    def _foreign(self, other: Reach) -> None:
        reach = self.reach
        self.code.append(other.code)
        if other.values:
            self.values.append(other.values)
        reach.is_open |= other.is_open
        reach.stateful = reach.stateful or other.stateful
        reach.clock = reach.clock or other.clock
        reach.looks = reach.looks or other.looks
        reach.unrecorded = reach.unrecorded or other.unrecorded
        reach.bindings |= other.bindings

    def _object(self, item: Any, name: str) -> None:
        if isinstance(item, FunctionType):
            self._function(item)
        elif isinstance(item, Foreign):
            self._foreign(item.reach())
        elif isinstance(item, type):
            self._class(item)
        elif isinstance(item, functools.partial):
            self._all([item.func, *item.args, *item.keywords.items()], name)
        elif isinstance(item, MethodType):
            self._all([item.__func__, item.__self__], name)
        elif isinstance(item, Case):
            self._all(item.steps, name)
            checks = (getattr(step.check, "__code__", None) for step in item.steps)
            if any(code and "state" in uses_of(code).attributes for code in checks):
                self.note_state("ctx.state")
        elif isinstance(item, tuple | frozenset | list | set | dict):
            self._container(item, name)
        elif (fields := _fields_of(item)) is not None:
            if not type(item).__module__.startswith("fairtrial."):
                self.reach.containers.append((name, item))
            self._all([type(item), *fields], name)
        elif belongs_to_user(type(item)) or hasattr(item, "cache_info") or isinstance(item, Agent):
            self.note_state(name)
        else:
            self._library(type(item).__module__, name, frozenset())
            self.reach.is_open = True
            self.reach.containers.append((name, item))

    def _all(self, items: Iterable[object], name: str) -> None:
        for item in items:
            self.visit(item, name)

    def _container(self, item: Any, name: str) -> None:
        # Each attempt gets a copy of the lists and dicts in its case.
        if name != _GIVEN:
            self.reach.containers.append((name, item))
        if form := _plain_form(item):
            self.values.append(digest(form))
            return
        self.values.append(f"{type(item).__name__} {len(item)}")
        self.visit(type(item), name)
        if isinstance(item, dict):
            self._all([*item.keys(), *item.values()], name)
        else:
            self._all(sorted(item, key=described) if isinstance(item, set | frozenset) else item, name)

    def _function(self, function: FunctionType) -> None:
        uses = uses_of(function.__code__)
        self.code.append(uses.digest)
        for name in sorted(uses.attributes & _WRITING):
            self.note_state(f"{name}()")
        for name in sorted(uses.attributes & _LOOKING):
            self.reach.is_open, self.reach.looks = True, f"{name}()"
        if not _READING.isdisjoint(uses.attributes) or "open" in uses.globals:
            self.reach.is_open = True
            if uses.has_writing_mode:
                self.note_state("open()")
        for name in uses.stored:
            self.note_state(name)
        for name in uses.imports:
            # It may not be loaded yet, so nothing is known of what it holds.
            self._library(name, name, uses.attributes)
            self.reach.is_open = True
        scope = function.__globals__
        named = {name: scope.get(name, getattr(builtins, name, None)) for name in uses.globals if name[0] != "@"}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            named[name] = _content_of(cell)
        for name, value in named.items():
            is_library = isinstance(value, ModuleType | type) and not belongs_to_user(value)
            self._named(value, name, uses.asked_of(name, value) if is_library else uses.attributes)
        self._all([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()], "a default argument")

    def _named(self, value: object, name: str, attributes: frozenset[str]) -> None:
        if not callable(value) and not isinstance(value, ModuleType):
            self.reach.variables.add(name)
        self.visit(value, name, attributes)

    def _class(self, kind: type) -> None:
        self.reach.is_open = True
        for base in filter(belongs_to_user, kind.__mro__):
            for name, member in vars(base).items():
                member = getattr(member, "__func__", getattr(member, "fget", member))
                if isinstance(member, FunctionType):
                    if belongs_to_user(member):
                        self.visit(member, name)
                elif not name.startswith(("_", "model_")) and isinstance(member, (*_SCALARS, list, dict, set)):
                    self.reach.variables.add(name)
                    self.reach.containers.append((f"{kind.__name__}.{name}", member))

    def _module(self, module: ModuleType, name: str, attributes: frozenset[str]) -> None:
        members = vars(module)
        if not belongs_to_user(module):
            return self._library(module.__name__, name, attributes)
        if (key := hash((id(module), attributes))) not in self._seen:
            self._seen[key] = module
            for attribute in sorted(attributes & members.keys()):
                self._named(members[attribute], attribute, attributes)

    def _library_function(self, item: Any, name: str, attributes: frozenset[str]) -> None:
        owner = getattr(item, "__self__", None)
        if isinstance(item, BuiltinFunctionType) and not isinstance(owner, ModuleType | type | None):
            return self.visit(owner, name)
        if (wrapped := getattr(item, "__wrapped__", None)) and belongs_to_user(wrapped):
            self.visit(wrapped, name)
        self.code.append(f"{item.__module__}.{item.__qualname__}")
        if (
            isinstance(item, type)
            and _is_data_class(item)
            and not item.__module__.startswith(("builtins", "fairtrial"))
        ):
            self.reach.is_open = True
            return None
        asked = {item.__name__, *attributes} if isinstance(item, type) else {item.__name__}
        self._library(item.__module__ or "builtins", name, frozenset(asked))

    def _library(self, module: str, name: str, attributes: frozenset[str]) -> None:
        top = module.partition(".")[0]
        for attribute in sorted(attributes & _CLOCKS.get(top, frozenset())):
            self.reach.clock = self.reach.clock or f"{top}.{attribute}()"
        for attribute in sorted(attributes & _STATEFUL.get(top, frozenset())):
            self.note_state(f"{attribute}()")
        if top in _PURE:
            return
        self.reach.is_open = True
        is_plain_os = top in ("os", "posix") and attributes & vars(sys.modules["os"]).keys() <= _PLAIN_IN_OS
        if top not in _WITHOUT_STATE and module not in _WITHOUT_STATE and not is_plain_os:
            self.note_state(name)


def belongs_to_user(item: Any) -> bool:
    if isinstance(item, FunctionType):
        return is_users(item.__code__.co_filename)
    module = item if isinstance(item, ModuleType) else sys.modules.get(getattr(item, "__module__", None) or "")
    members = getattr(module, "__dict__", {})
    file = members.get("__file__") or next(iter(members.get("__path__", ())), None)
    return isinstance(file, str) and is_users(file)


def _content_of(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _is_data_class(kind: type) -> bool:
    is_model = hasattr(kind, "model_fields") and not hasattr(kind, "invoke")
    return is_model or dataclasses.is_dataclass(kind) or issubclass(kind, BaseException | enum.Enum)


def _fields_of(item: Any) -> list[object] | None:
    """None for what is no data object."""
    if isinstance(item, msgspec.Struct):
        return list(msgspec.structs.astuple(item))
    if dataclasses.is_dataclass(item):
        return [getattr(item, each.name, None) for each in dataclasses.fields(item)]
    if hasattr(type(item), "model_fields"):
        return list(vars(item).values())
    if callable(item) and belongs_to_user(type(item)) and hasattr(item, "__dict__"):
        return list(vars(item).values())
    return None


class Uses(msgspec.Struct):
    """Of a function's code and all that is defined in it."""

    digest: str
    """Lines and comments do not change it."""
    globals: list[str]
    attributes: frozenset[str]
    imports: list[str]
    stored: list[str]
    """The globals that it binds."""
    has_writing_mode: bool
    stores_items: bool
    following: dict[str, set[str | None]]
    """For each name, the attributes in the chains that begin with it. None stands for any other use."""

    def asked_of(self, name: str, value: object) -> frozenset[str]:
        following = self.following.get(name, set())
        if None in following and isinstance(value, ModuleType):
            return self.attributes
        if not self.stores_items and following.isdisjoint({"update", "setdefault", "pop", "clear"}):
            # It is only read.
            following = following - {"environ"}
        return frozenset(filter(None, following))


@functools.cache
def uses_of(top: CodeType) -> Uses:
    names: dict[str, dict[str, None]] = {}
    following: dict[str, set[str | None]] = {}
    stores_items = False
    parts: list[object] = []
    texts: list[str] = []
    for code in _nested(top):
        chain: set[str | None] | None = None
        instructions = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
        for instruction, after in pairwise(instructions):
            stores_items |= instruction.opname in ("STORE_SUBSCR", "DELETE_SUBSCR")
            is_name = instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
            if is_name:
                chain = following.setdefault(instruction.argval, set())
            if chain is not None and after.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                chain.add(after.argval)
            elif chain is not None:
                chain.update([None] if is_name else [])
                chain = None
            if instruction.opcode in dis.hasname:
                names.setdefault(_KINDS.get(instruction.opname, "attribute"), {})[instruction.argval] = None
        constants = [_constant(each) for each in code.co_consts if not isinstance(each, CodeType)]
        parts += [code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_argcount, constants]
        texts += [each for each in code.co_consts if isinstance(each, str)]
    return Uses(
        digest=digest(repr(parts)),
        globals=list(names.get("global", ())),
        attributes=frozenset(names.get("attribute", ())),
        imports=list(names.get("import", ())),
        stored=list(names.get("stored", ())),
        has_writing_mode=any(map(_WRITING_MODE.fullmatch, texts)),
        stores_items=stores_items,
        following=following,
    )


_KINDS = {"LOAD_GLOBAL": "global", "LOAD_NAME": "global", "IMPORT_NAME": "import", "STORE_GLOBAL": "stored"}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constant(value: object) -> str:
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
