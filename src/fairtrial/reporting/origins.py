"""A run's commit and branch, in words."""

from fairtrial.core.text import one_line


def origin_text(commit: str, branch: str | None, dirty: bool) -> str:
    text = one_line(commit[:7])
    if branch:
        text += f" on {one_line(branch)}"
    if dirty:
        text += " with uncommitted changes"
    return text
