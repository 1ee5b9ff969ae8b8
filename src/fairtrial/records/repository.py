"""Questions to git about the project's repository."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

GIT_SECONDS = 20
MOST_COMMITS = 10_000
# A git hook sets these, to paths that hold only in its own working folder.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def top_of_repository(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), None)


@cache
def commit_at(root: Path) -> str:
    """Empty when there is none."""
    return _answer(root, "rev-parse", "HEAD").strip()


@cache
def refs_at(root: Path) -> dict[str, str]:
    """The commit of each branch and tag, by its short name."""
    lines = _answer(root, "for-each-ref", "--format=%(refname:short) %(objectname)").splitlines()
    return {name: commit for name, _, commit in (line.partition(" ") for line in lines)}


def tracked_among(root: Path, paths: Sequence[str]) -> list[str]:
    """The paths are from the top of the repository."""
    patterns = [f":(top,literal){path}" for path in paths]
    found = _answer(root, "ls-files", "-z", "--full-name", "--", *patterns) if patterns else ""
    return list(filter(None, found.split("\0")))


def known_history(root: Path, branch: str) -> list[str]:
    """The commits of the branch and of HEAD, as far as this clone has them. None comes after its parent."""
    tips = [*_tips(branch), "HEAD"]
    arguments = ["rev-list", "--date-order", f"--max-count={MOST_COMMITS}", "--ignore-missing", *tips, "--"]
    return _answer(root, *arguments).split()


def head_contains(root: Path, commit: str) -> bool | None:
    """None when git cannot tell, as in a shallow clone that does not show it."""
    is_shown = ask_git(root, os.environ, ["merge-base", "--is-ancestor", "--", commit, "HEAD"]) is not None
    if is_shown or commit in parents_of_head(root):
        return True
    return False if _answer(root, "rev-parse", "--is-shallow-repository") == "false\n" else None


def fork_point(root: Path, branch: str) -> str:
    """The newest commit of the branch that HEAD contains. Empty when this clone does not show it."""
    tips = _answer(root, "rev-list", "--no-walk", "--ignore-missing", *_tips(branch), "--").split()
    return _answer(root, "merge-base", "HEAD", *tips).strip() if tips else ""


def target_of_githubs_merge(root: Path) -> str:
    """A pull request's job there checks out a merge commit of its own making. Empty for any other."""
    if not os.environ.get("GITHUB_REF", "").endswith("/merge") or os.environ.get("GITHUB_SHA") != commit_at(root):
        return ""
    parents = parents_of_head(root)
    return parents[0] if len(parents) == 2 else ""


def _tips(branch: str) -> list[str]:
    return [f"refs/{place}/{branch}" for place in ("heads", "remotes/origin", "remotes/upstream")]


def parents_of_head(root: Path) -> list[str]:
    """From the commit's own text, since a shallow clone hides them from everything else."""
    headers, _, _ = _answer(root, "cat-file", "commit", "HEAD").partition("\n\n")
    return [line.removeprefix("parent ") for line in headers.split("\n") if line.startswith("parent ")]


def _answer(root: Path, *arguments: str) -> str:
    """Empty when git fails."""
    return ask_git(root, os.environ, arguments) or ""


def ask_git(root: Path, variables: Mapping[str, str], arguments: Sequence[str]) -> str | None:
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", *arguments],
            cwd=root,
            env={name: value for name, value in variables.items() if name not in _HOOK_VARIABLES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=GIT_SECONDS,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None
