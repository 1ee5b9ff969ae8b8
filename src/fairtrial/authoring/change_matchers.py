"""The matcher of which files an agent changed."""

import fnmatch
import os
import re
from collections.abc import Sequence

from fairtrial.authoring.findings import Finding, Pattern, is_found, listed, short, turns_of


def to_have_changed(value: object, patterns: Sequence[Pattern], one_is_enough: bool) -> Finding:
    changed = list(dict.fromkeys(path for turn in turns_of(value) for path in turn.diff.paths))

    def fits(pattern: Pattern, path: str) -> bool:
        if isinstance(pattern, re.Pattern):
            return is_found(pattern, path)
        name = os.fspath(pattern).removeprefix("/workspace/").removeprefix("./").rstrip("/")
        return (
            name in ("", ".")
            or f"{path}/".startswith(f"{name}/")
            or fnmatch.fnmatchcase(path, name.replace("**/", "*"))
        )

    found = [any(fits(pattern, path) for path in changed) for pattern in patterns]
    holds = any(found) if one_is_enough else bool(changed) and all(found)
    label = ", ".join(each if isinstance(each, str) else short(each) for each in patterns)
    return Finding(holds, "the agent", f"have changed {label or 'a file'}", listed(changed), label)
