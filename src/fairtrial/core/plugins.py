"""What other packages add through entry points. Only a name that is not built in leads here, since looking is slow."""

import sys
from collections.abc import Callable, Collection, Mapping
from importlib.metadata import EntryPoint, distributions
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fairtrial.core.callers import is_installed
from fairtrial.core.errors import UsageError
from fairtrial.core.tracebacks import summary_of
from fairtrial.core.trees import digest
from fairtrial.core.values import plain

T = TypeVar("T")
GROUPS = {"agent": "fairtrial.agents", "sandbox": "fairtrial.sandboxes"}
_NO_SOURCES = {"__pycache__", "node_modules"}


class Plugin(NamedTuple):
    kind: str
    name: str
    package: str
    version: str
    entry: EntryPoint

    def __str__(self) -> str:
        return f"The {self.kind} {self.name!r} of the package {self.package} {self.version}"

    def load(self) -> Callable[..., Any]:
        try:
            maker: Callable[..., Any] = self.entry.load()
        except (Exception, SystemExit) as error:
            raise UsageError(f"{self} cannot be loaded from {self.entry.value}: {summary_of(error)}") from None
        if not callable(maker):
            raise UsageError(f"{self} must be a function or a class, and {self.entry.value} is neither.")
        return maker

    def make(self, wanted: type[T], *arguments: str, **options: Any) -> T:
        maker = self.load()
        try:
            made = maker(*arguments, **options)
        except (Exception, SystemExit) as error:
            raise UsageError(f"{self} could not be made: {summary_of(error)}") from None
        if not isinstance(made, wanted):
            raise UsageError(f"{self} gave a {type(made).__name__}, and must give an instance of {wanted.__name__}.")
        return made

    def identity(self, options: Mapping[str, Any]) -> str:
        """Of what was made with these options. No result is reused when it differs."""
        code = self._code_digest()
        return f"{self.package} {self.version} {digest(repr([code, plain(dict(sorted(options.items())))]))}"

    def _code_digest(self) -> str:
        """A package that is being worked on changes, and keeps its version."""
        module = sys.modules[self.entry.module]
        top = sys.modules[self.entry.module.partition(".")[0]]
        # A namespace package has no file, and others share it.
        file = Path(getattr(top, "__file__", None) or module.__file__ or "")
        if is_installed(str(file)) and self.entry.dist and (recorded := self.entry.dist.files):
            own = (each for each in recorded if each.parts[0] != ".." and not each.parts[0].endswith(".dist-info"))
            return digest(repr(sorted(each.hash.value for each in own if each.hash)))
        files = sorted(file.parent.rglob("*")) if file.stem == "__init__" else [file]
        sources = (each for each in files if _NO_SOURCES.isdisjoint(each.relative_to(file.parent).parts))
        return digest(repr([digest(each.read_bytes()) for each in sources if each.is_file()]))


def installed(kind: str) -> list[Plugin]:
    """None is loaded."""
    found: dict[tuple[str, str], Plugin] = {}
    for package in distributions():
        try:
            entries = package.entry_points.select(group=GROUPS[kind])
        except (TypeError, ValueError):
            continue  # Its entry_points.txt is damaged, and it may have nothing to do with us.
        for entry in entries:
            name = entry.name.replace("_", "-")
            # Of two copies on the path, Python imports the first.
            found.setdefault((name, package.name), Plugin(kind, name, package.name, package.version, entry))
    return sorted(found.values(), key=lambda plugin: (plugin.name, plugin.package))


def clash_of(plugin: Plugin, others: Collection[Plugin], built_in: Collection[str]) -> str | None:
    if plugin.name in built_in:
        return f"{plugin} is never used, since fairtrial has one of that name. The package must rename it."
    if rivals := [each.package for each in others if each.name == plugin.name and each is not plugin]:
        return f"{plugin} has the same name as one of {rivals[0]}. Uninstall one of the two."
    return None


def find(kind: str, name: str) -> Plugin | None:
    plugins = installed(kind)
    plugin = next((each for each in plugins if each.name == name), None)
    if plugin and (clash := clash_of(plugin, plugins, built_in=())):
        raise UsageError(clash)
    return plugin
