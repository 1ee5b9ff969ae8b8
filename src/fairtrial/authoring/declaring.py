"""`evaluate` and `group`, and the collection of what a file declares."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, Unpack

import msgspec

from fairtrial.authoring.options import Options, Settings, checked
from fairtrial.core.callers import Place, caller
from fairtrial.core.calling import is_async
from fairtrial.core.errors import UsageError

DEEPEST_GROUP = 32

Body = Callable[..., Awaitable[Any]]
B = TypeVar("B", bound=Body)
Mark = Literal["run", "only", "skip", "todo"]


class Evaluation(msgspec.Struct, eq=False):
    name: str
    groups: tuple[str, ...]
    levels: list[Mapping[str, Any]]
    """The options of its groups, outermost first, and then its own."""
    marks: set[Mark]
    place: Place
    body: Body | None = None
    id: str = ""
    file: str = ""
    setup: Callable[..., Any] | None = None
    cleanup: Callable[..., Any] | None = None
    """Like `setup`, run around each attempt of a suite's case."""
    adapt: Callable[[Settings], Settings] | None = None
    """A task brings its own image and limits. It raises UsageError when the task is refused."""
    is_skipped_if_refused: bool = False


class _Collection(msgspec.Struct):
    evaluations: list[Evaluation] = []
    open_groups: list[Evaluation] = []
    unused_groups: list[Evaluation] = []


_collections: list[_Collection] = []


@contextmanager
def collecting() -> Iterator[_Collection]:
    _collections.append(_Collection())
    try:
        yield _collections[-1]
    finally:
        _collections.pop()


def _declare(what: str, name: object, mark: Mark, options: Options) -> tuple[_Collection, Evaluation]:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise UsageError(f'{what} needs a name on one line, as in {what}("adds two numbers"), not {name!r}.')
    # Outside a run, as under a type checker's or a REPL's import, declarations go nowhere.
    collection = _collections[-1] if _collections else _Collection()
    groups = collection.open_groups
    if len(groups) > DEEPEST_GROUP:
        raise UsageError(f"Groups nest at most {DEEPEST_GROUP} deep.")
    levels = [*(groups[-1].levels if groups else ()), checked(options)]
    marks = {mark, *(groups[-1].marks if groups else ())}
    return collection, Evaluation(name, tuple(group.name for group in groups), levels, marks, caller())


def declared(name: str, options: Options, mark: Mark = "run") -> Evaluation:
    """It has no body yet."""
    collection, evaluation = _declare("evaluate", name, mark, options)
    collection.evaluations.append(evaluation)
    return evaluation


class _Evaluate:
    """Declares an evaluation: `@evaluate("name", ...)` on an `async def body(c)`."""

    def __call__(self, name: str, /, **options: Unpack[Options]) -> Callable[[B], B]:
        return self._decorator(name, "run", options)

    def skip(self, name: str, /, **options: Unpack[Options]) -> Callable[[B], B]:
        return self._decorator(name, "skip", options)

    def only(self, name: str, /, **options: Unpack[Options]) -> Callable[[B], B]:
        """Skip every evaluation that is not marked so. Refused when CI is set."""
        return self._decorator(name, "only", options)

    def todo(self, name: str, /, **options: Unpack[Options]) -> Callable[[B], B]:
        """An evaluation to write later. It needs no body."""
        return self._decorator(name, "todo", options)

    def _decorator(self, name: str, mark: Mark, options: Options) -> Callable[[B], B]:
        evaluation = declared(name, options, mark)

        def decorate(body: B) -> B:
            if not is_async(body):
                raise UsageError(f"The body of {name!r} must be async: write `async def`.")
            if evaluation.body:
                raise UsageError(f"The evaluation {name!r} already has a body.")
            evaluation.body = body
            return body

        return decorate


class _OpenGroup:
    def __init__(self, name: str, mark: Mark, options: Options) -> None:
        self._collection, self._group = _declare("group", name, mark, options)
        # A todo group with nothing in it stands in the results itself.
        self._waiting = self._collection.evaluations if mark == "todo" else self._collection.unused_groups
        self._waiting.append(self._group)

    def __enter__(self) -> None:
        self._collection.open_groups.append(self._group)

    def __exit__(self, *_: object) -> None:
        self._collection.open_groups.pop()
        if self._waiting is self._collection.unused_groups or self._waiting[-1] is not self._group:
            self._waiting[:] = [each for each in self._waiting if each is not self._group]


class _Group:
    """Names evaluations and gives them options: `with group("name", ...):`."""

    def __call__(self, name: str, /, **options: Unpack[Options]) -> _OpenGroup:
        return _OpenGroup(name, "run", options)

    def skip(self, name: str, /, **options: Unpack[Options]) -> _OpenGroup:
        return _OpenGroup(name, "skip", options)

    def only(self, name: str, /, **options: Unpack[Options]) -> _OpenGroup:
        return _OpenGroup(name, "only", options)

    def todo(self, name: str, /, **options: Unpack[Options]) -> _OpenGroup:
        return _OpenGroup(name, "todo", options)


evaluate = _Evaluate()
group = _Group()
