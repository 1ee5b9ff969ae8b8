"""What source files import, as far as their text says."""

import posixpath
import re
import sys
from collections.abc import Collection

from fairtrial.core.runner_files import language_of
from fairtrial.grading.snapshots import folders_above


def imports(text: str, path: str) -> bool:
    """Whether the text loads that file, or names it."""
    name = posixpath.basename(path)
    stem = re.escape(posixpath.splitext(name)[0])
    if re.search(rf"""["'`/]{re.escape(name)}["'`]""", text):
        return True
    if language_of(path) == "python":
        return bool(re.search(rf"(?m)(^|;)\s*(from|import) ([^\n(#]*|[^\n(#]*\([^)]*)\b{stem}\b", text))
    if language_of(path) == "javascript":
        return bool(re.search(rf"""/{stem}(\.[cm]?js)?["'`]""", text))
    return False


def python_imports(text: str) -> set[str]:
    """The top-level modules."""
    names = set(re.findall(r"(?m)^\s*from (\w+)", text))
    for listed in re.findall(r"(?m)^\s*import ([^#;\n]+)", text):
        names.update(re.findall(r"(?:^|,)\s*(\w+)", listed))
    return names


def project_modules(paths: Collection[str]) -> set[str]:
    """The top-level modules that these files of a workspace make."""
    sources = {path for path in paths if path.endswith(".py")}
    names = set()
    for path in sources:
        packages = [folder for folder in folders_above(path) if f"{folder}/__init__.py" in sources]
        top = packages[-1] if packages else path
        names.add(posixpath.basename(top).removesuffix(".py"))
        # A package needs no __init__.py.
        names.add(path.removeprefix("src/").partition("/")[0].removesuffix(".py"))
    return names - sys.stdlib_module_names
