"""Makes what a TypeScript file declares, with the same classes and checks that a Python file uses."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairtrial.agents import CLIS
from fairtrial.agents.base import Agent
from fairtrial.authoring.declaring import Mark, evaluate, group
from fairtrial.authoring.overlays import Overlay
from fairtrial.core.callers import caller
from fairtrial.core.errors import UsageError
from fairtrial.frontends.typescript import functions
from fairtrial.frontends.typescript.identities import KEPT, Identities
from fairtrial.frontends.typescript.kept import Kept
from fairtrial.frontends.typescript.results import kept_form
from fairtrial.frontends.typescript.spelling import camel_cased, snake_cased, split
from fairtrial.frontends.typescript.values import Form, from_json, to_json
from fairtrial.sandboxes.environment import Environment

if TYPE_CHECKING:
    from fairtrial.frontends.typescript.front_end import TypeScript

_OTHER_AGENTS = ("acp", "command", "http_agent", "named_agent", "noop", "reference")
_MAKERS = {
    "defineConfig": "fairtrial:Config",
    "defineEnvironment": "fairtrial:Environment",
    "defineExperiment": "fairtrial:Experiment",
    "createEvals": "fairtrial.authoring.suites:Suites",
    "fn": "fairtrial.agents:function",
    **{name: f"fairtrial.authoring.suites:{name}" for name in ("Suite", "Case", "say", "resume")},
    **{
        name: f"fairtrial:{name}"
        for name in ("Analysis", "Budget", "Compare", "Judge", "Overlay", "Profile", "Service")
    },
    **{camel_cased(name): f"fairtrial:{name}" for name in ("git", "load_cases", "secret", "until_decided")},
    "taskFolders": "fairtrial:task_folders",
    **{camel_cased(name): f"fairtrial.agents:{name}" for name in (*_OTHER_AGENTS, *CLIS)},
    "namedSandbox": "fairtrial.sandboxes:named_sandbox",
    **{name: f"fairtrial.sandboxes:{name}" for name in ("bubblewrap", "docker", "podman", "host")},
}
_WHOLE_FILES = ("defineConfig", "defineExperiment", "createEvals", "taskFolders")
_PLAIN_OBJECTS = {"compare": "Compare", "budget": "Budget", "analysis": "Analysis", "judge": "Judge"}
"""By option, the class that a plain object stands for."""
_ROLES: dict[tuple[str, str], Callable[[Kept], Any]] = {
    ("fn", ""): functions.Agent,
    ("httpAgent", "request"): functions.Shaper,
    ("httpAgent", "reply"): functions.Shaper,
    ("resume", ""): functions.Responder,
    ("createEvals", "agent"): functions.Agent,
    ("createEvals", "setup"): functions.Setup,
    ("createEvals", "cleanup"): functions.Cleanup,
    ("createEvals", "setup_run"): functions.Hook,
    ("createEvals", "teardown_run"): functions.Hook,
    ("defineConfig", "setup"): functions.Hook,
    ("defineConfig", "teardown"): functions.Hook,
    ("defineExperiment", "evals"): functions.Predicate,
    ("defineExperiment", "setup"): functions.Hook,
    ("defineExperiment", "teardown"): functions.Hook,
    ("", "reference"): functions.Agent,
    ("", "judge"): functions.Judge,
    ("", "check"): functions.Check,
}
"""By the maker and the option, what a function there is. An empty maker is any, and an empty option a position."""


@cache
def _maker(name: str) -> Any:
    module, _, attribute = _MAKERS[name].partition(":")
    return getattr(import_module(module), attribute)


class Declarations:
    def __init__(self, front_end: "TypeScript") -> None:
        self._front_end = front_end
        self.made: list[Any] = []
        self.identities = Identities()
        self.loading = ""
        """The file that was last asked for."""
        self._open_groups: list[tuple[str, Any]] = []
        self._has_kept = False
        """Of the arguments that were last read."""

    def requests(self) -> dict[str, Callable[..., Any]]:
        return {
            "make": self._make_from_json,
            "evaluate": self._evaluate,
            "open_group": self._open_group,
            "close_group": lambda: self._open_groups.pop()[1].__exit__(),
        }

    def _make_from_json(self, name: str, given: list[Any]) -> Any:
        made = self._make(name, self._read_all(given))
        if name == "loadCases":
            return to_json(made, kept_form)
        self.made.append(made)
        if self._has_kept:
            self.identities.note_made(len(self.made) - 1, name, given)
            if name in _WHOLE_FILES:
                self._note_declared(name, given)
        return {
            "$": "made",
            "id": len(self.made) - 1,
            "fields": _fields(made),
            "isEnvironment": type(made) is Environment,
        }

    def _make(self, name: str, given: list[Any]) -> Any:
        return self._call(given.pop(0).extend if name == "extend" else _maker(name), name, given)

    def _call(self, function: Callable[..., Any], name: str, given: list[Any]) -> Any:
        arguments, keywords = split(function, name, given)
        arguments = [self._in_role(name, "", each) for each in arguments]
        options = {option: self._in_role(name, option, value) for option, value in keywords.items()}
        try:
            return function(*arguments, **options)
        except TypeError as error:
            # A keyword without a default, such as the `variants` of a Compare.
            _, is_missing, names = str(error).partition("keyword-only argument")
            if not is_missing:
                raise
            raise UsageError(f"{name}() needs {names.partition(': ')[2]} in its options.") from None

    def _in_role(self, maker: str, option: str, value: Any) -> Any:
        if isinstance(value, Kept) and value.form["$"] == "function":
            role = _ROLES.get((maker, option)) or _ROLES.get(("", option))
            if option == "agent" and not role:
                raise UsageError(
                    "agent must be an agent such as claudeCode(MODEL). Wrap a function of yours in fn(...)."
                )
            return role(value) if role else value
        if isinstance(value, Kept) and value.form["$"] == "schema" and option == "output":
            return functions.StepSchema(value)
        if type(value) is dict and option in _PLAIN_OBJECTS:
            return self._make(_PLAIN_OBJECTS[option], [value])
        if type(value) is dict and option == "profiles":
            return {name: self._member("Profile", each) for name, each in value.items()}
        if type(value) is list and (maker, option) in (("createEvals", "suites"), ("Suite", "cases")):
            return [self._member("Suite" if option == "suites" else "Case", each) for each in value]
        return value

    def _member(self, maker: str, value: Any) -> Any:
        return self._make(maker, [value]) if type(value) is dict else value

    def _evaluate(self, mark: Mark, given: list[Any]) -> None:
        arguments = self._read_all(given)
        last = arguments[-1] if len(arguments) > 1 else None
        body = functions.Body(arguments.pop()) if isinstance(last, Kept) and last.form["$"] == "function" else None
        if body is None and mark in ("run", "only"):
            raise UsageError(
                "An evaluation ends with its body: evaluate('name', { ...options }, async (c) => { ... })."
            )
        declare = self._call(evaluate.__call__ if mark == "run" else getattr(evaluate, mark), "evaluate", arguments)
        if body:
            body.title = arguments[0]
            declare(body)
            self._note_declared(arguments[0], given)

    def _open_group(self, mark: Mark, given: list[Any]) -> None:
        opened = self._call(group.__call__ if mark == "run" else getattr(group, mark), "group", self._read_all(given))
        opened.__enter__()
        self._open_groups.append((given[0], opened))
        self._note_declared("", given)

    def _note_declared(self, name: str, given: list[Any]) -> None:
        if self._has_kept:
            self.identities.note_declared((caller().file, *(title for title, _ in self._open_groups), name), given)

    def _read_all(self, given: list[Any]) -> list[Any]:
        """Each function notes under which option it stands, so that its source can be found."""
        values, self._has_kept = [], False
        for data in given:
            if type(data) is dict and "$" not in data:
                values.append({key: self._read(each, snake_cased(key)) for key, each in data.items()})
            else:
                values.append(self._read(data, ""))
        return values

    def _read(self, data: Any, option: str) -> Any:
        def read(form: Form) -> Any:
            if form["$"] == "made":
                self._has_kept |= self.identities.holds_any(form["id"])
                return self.made[form["id"]]
            if form["$"] not in KEPT:
                raise UsageError("A turn or a result cannot be part of a declaration.")
            self._has_kept = True
            return Kept(self._front_end, form, caller(), option, self.loading)

        return from_json(data, read)


def _fields(made: object) -> dict[str, str]:
    if isinstance(made, Environment):
        return {"name": made.name, "rules": made.rules}
    if isinstance(made, Overlay):
        return {"name": made.name}
    return {"id": made.id} if isinstance(made, Agent) else {}
