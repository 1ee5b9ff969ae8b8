"""Loads the user's Python files."""

import importlib
import importlib.util
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader, FileFinder, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from fairtrial.authoring.plain_asserts import HELPERS, compile_with_asserts
from fairtrial.core.callers import is_users
from fairtrial.frontends.base import sources


class _Loader(SourceFileLoader):
    """Always from the source: a cached .pyc misses an edit of the same size within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        source = sources[self.path] = self.get_data(self.path)
        return compile_with_asserts(source, self.path, keep_sides="/evals/" in self.path or ".eval." in self.path)

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__.update(HELPERS)
        exec(self.get_code(module.__name__), module.__dict__)


def _finder(folder: str) -> FileFinder:
    if not is_users(f"{folder}/") or not Path(folder).is_dir():
        raise ImportError
    return FileFinder(folder, (ExtensionFileLoader, EXTENSION_SUFFIXES), (_Loader, [".py"]))


def make_importable(*folders: Path) -> None:
    """For good, since bodies and agents import late too."""
    if _finder not in sys.path_hooks:
        sys.path_hooks.insert(0, _finder)
        for folder in [folder for folder in sys.path_importer_cache if is_users(f"{folder}/")]:
            del sys.path_importer_cache[folder]
    sys.path[:0] = [str(folder) for folder in folders if folder.is_dir() and str(folder) not in sys.path]


def load_entry(entry: str, root: Path) -> ModuleType:
    """A file or a module. A file gets its real name, so that the application and the suites share their modules."""
    if not entry.endswith(".py") and "/" not in entry:
        return importlib.import_module(entry)
    file = (root / entry).resolve()
    top = next((up for up in file.parents if up.name == "src" and up.is_relative_to(root)), None)
    if top is None:
        top = next(up for up in file.parents if not (up / "__init__.py").exists())
    make_importable(top)
    # A plain folder of the project is a package too, so its files may import each other relatively.
    return load_file(file, root if top == file.parent and top.name != "src" and file.is_relative_to(root) else top)


def load_file(file: Path, root: Path) -> ModuleType:
    """As a module of its folder's package, so that relative imports work."""
    *folders, stem = file.relative_to(root / "src" if file.is_relative_to(root / "src") else root).parts
    package = _package(file.parent, [name.replace(".", "_") for name in folders])
    name = f"{package}.{stem.removesuffix('.py').replace('.', '_')}".lstrip(".")
    # An experiment may have been imported by another one already.
    if (loaded := sys.modules.get(name)) and getattr(loaded, "__file__", None) == str(file):
        return loaded
    name += "_" * (name in sys.modules or not package)
    spec = importlib.util.spec_from_file_location(name, file, loader=_Loader(name, str(file)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _package(folder: Path, names: list[str]) -> str:
    """Made by hand, since an installed package named `evals` would win over a plain folder."""
    name = ".".join(names)
    if name and name not in sys.modules:
        parent = _package(folder.parent, names[:-1])
        if (folder / "__init__.py").exists() and names[-1] == folder.name:
            importlib.import_module(name)
        else:
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [str(folder)]
            sys.modules[name] = importlib.util.module_from_spec(spec)
            if parent:
                setattr(sys.modules[parent], names[-1], sys.modules[name])
    return name
