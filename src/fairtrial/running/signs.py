"""Signs in an attempt's output and changes that the remarks are later made from."""

import re
from collections.abc import Iterable

from fairtrial.core.diffs import FileChange
from fairtrial.core.text import one_line

_UNREACHABLE = re.compile(
    r"Network is unreachable|ENETUNREACH|EAI_AGAIN|Temporary failure in name resolution|Could not resolve host",
    re.IGNORECASE,
)
# In a file that holds much else, only a change that touches the tests counts.
_RUNNER_SETTING = re.compile(
    r'(?m)^[-+].*(\[.*pytest.*\]|addopts|testpaths|"(pre|post)?test"\s*:|"(jest|mocha)"\s*:\s*\{)'
)
_INSTALLED = {"node_modules", "site-packages"}


def unreachable_line(*outputs: str) -> str | None:
    """An error is at the end of the output. Further up it may only be quoted."""
    found = next(filter(None, (_UNREACHABLE.search(str(output)[-2000:]) for output in outputs if output)), None)
    return one_line(found[0]) if found else None


def runner_config(changes: Iterable[FileChange]) -> tuple[str, ...]:
    from fairtrial.core.runner_files import SHARED_FILES, is_configuration

    paths: dict[str, None] = {}
    for change in changes:
        *folders, name = change.path.split("/")
        if _INSTALLED.isdisjoint(folders):
            is_runners = is_configuration(change.path) or name in ("pytest.py", "unittest.py") or name.endswith(".pth")
            if is_runners or (name in SHARED_FILES and _RUNNER_SETTING.search(change.patch)):
                paths[one_line(change.path)] = None
    return tuple(paths)[:20]
