"""The commit and the branch that a project is at, as git and the CI service tell them."""

import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fairtrial.core.text import clip
from fairtrial.core.trees import file_digest
from fairtrial.records.format import Origin

GIT_SECONDS = 20
MOST_PATHS = 200
MOST_COMMITS = 10_000
_LARGEST_TO_HASH = 4 * 2**20
_STATUS = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--untracked-files=normal",
    "--no-renames",
]
# A git hook sets these, to paths that hold only in its own working folder.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class _Job(NamedTuple):
    """What a CI service says that it checked out. Whatever it does not say is empty."""

    folder: str
    commit: str
    branch: str
    is_pull_request: bool


class OriginLookup:
    """Git answers in the background while the project loads, so that a run does not wait for it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._variables = os.environ.copy()
        self._from_git: Origin | None = None
        self._asking: threading.Thread | None = None
        if top := top_of_repository(root):
            self._asking = threading.Thread(target=self._ask_git, args=[top], daemon=True, name="fairtrial-git")
            self._asking.start()

    def result(self) -> Origin | None:
        """None outside a repository, before its first commit, and when neither git nor the CI service can tell."""
        if self._asking:
            self._asking.join()
        found, job = self._from_git, _ci_job(self._variables)
        if found:
            return _in_job(found, job)
        # A job's container may have no git, or one that distrusts the checkout's owner.
        if job.commit and job.folder and self._root.is_relative_to(os.path.realpath(job.folder)):
            return _in_job(Origin(commit=clip(job.commit, 100), branch=None, is_dirty=False), job)
        return None

    def _ask_git(self, top: Path) -> None:
        if found := _read_status(_git(self._root, self._variables, _STATUS) or ""):
            self._from_git = replace(found, digests={path: _digest_of(top / path) for path in found.modified})


def top_of_repository(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), None)


def _digest_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            facts = file.stat()
            return file_digest(str(file)) if facts.st_size <= _LARGEST_TO_HASH else str(facts.st_mtime_ns)
    return "no file"


@cache
def commit_at(root: Path) -> str:
    """Empty when there is none."""
    return (_git(root, os.environ, ["rev-parse", "HEAD"]) or "").strip()


@cache
def refs_at(root: Path) -> dict[str, str]:
    """The commit of each branch and tag, by its short name."""
    lines = (_git(root, os.environ, ["for-each-ref", "--format=%(refname:short) %(objectname)"]) or "").splitlines()
    return {name: commit for name, _, commit in (line.partition(" ") for line in lines)}


def tracked_among(root: Path, paths: Sequence[str]) -> list[str]:
    """The paths are from the top of the repository."""
    patterns = [f":(top,literal){path}" for path in paths]
    found = _git(root, os.environ, ["ls-files", "-z", "--full-name", "--", *patterns]) if patterns else None
    return list(filter(None, (found or "").split("\0")))


def known_history(root: Path, branch: str) -> list[str]:
    """The commits of the branch and of HEAD, as far as this clone has them. None comes after its parent."""
    tips = [*_tips(branch), "HEAD"]
    arguments = ["rev-list", "--date-order", f"--max-count={MOST_COMMITS}", "--ignore-missing", *tips, "--"]
    return (_git(root, os.environ, arguments) or "").split()


def head_contains(root: Path, commit: str) -> bool | None:
    """None when git cannot tell, as in a shallow clone that does not show it."""
    is_shown = _git(root, os.environ, ["merge-base", "--is-ancestor", "--", commit, "HEAD"]) is not None
    if is_shown or commit in parents_of_head(root):
        return True
    return False if _git(root, os.environ, ["rev-parse", "--is-shallow-repository"]) == "false\n" else None


def fork_point(root: Path, branch: str) -> str:
    """The newest commit of the branch that HEAD contains. Empty when this clone does not show it."""
    tips = (_git(root, os.environ, ["rev-list", "--no-walk", "--ignore-missing", *_tips(branch), "--"]) or "").split()
    return (_git(root, os.environ, ["merge-base", "HEAD", *tips]) or "").strip() if tips else ""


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
    headers, _, _ = (_git(root, os.environ, ["cat-file", "commit", "HEAD"]) or "").partition("\n\n")
    return [line.removeprefix("parent ") for line in headers.split("\n") if line.startswith("parent ")]


def _git(root: Path, variables: Mapping[str, str], arguments: Sequence[str]) -> str | None:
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


def _read_status(output: str) -> Origin | None:
    headers, modified, untracked = {}, [], []
    for entry in filter(None, output.split("\0")):
        if entry.startswith("# "):
            name, _, value = entry[2:].partition(" ")
            headers[name] = value
        elif entry.startswith("? "):
            # They are no change by themselves, since installers and CI jobs leave them everywhere.
            untracked.append(entry[2:])
        else:
            modified.append(entry.split(" ", 10 if entry.startswith("u ") else 8)[-1])
    commit, branch = headers.get("branch.oid", "(initial)"), headers.get("branch.head", "(detached)")
    if commit == "(initial)":
        return None
    return Origin(
        commit=commit,
        branch=None if branch == "(detached)" else clip(branch, 1000),
        is_dirty=bool(modified),
        untracked=tuple(clip(path, 1000) for path in untracked[:MOST_PATHS]),
        modified=tuple(clip(path, 1000) for path in modified[:MOST_PATHS]),
    )


def _ci_job(variables: Mapping[str, str]) -> _Job:
    def first(*names: str) -> str:
        return next(filter(None, map(variables.get, names)), "")

    proposed = first(
        "GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME"
    )
    pushed = first("GITHUB_REF_NAME", "CI_COMMIT_BRANCH")
    if first("GITHUB_REF_TYPE") == "tag" or first("GITHUB_REF").startswith(("refs/tags/", "refs/pull/")):
        pushed = ""
    return _Job(
        folder=first("GITHUB_WORKSPACE", "CI_PROJECT_DIR"),
        commit=first("GITHUB_SHA", "CI_COMMIT_SHA"),
        branch=clip(proposed or pushed, 1000),
        is_pull_request=bool(proposed),
    )


def _in_job(found: Origin, job: _Job) -> Origin:
    """A job may check out something other than what started it, so git's own word comes first."""
    branch = found.branch
    if branch is None and (job.is_pull_request or job.commit in ("", found.commit)):
        branch = job.branch or None
    return replace(found, branch=branch, is_pull_request=job.is_pull_request and branch == job.branch)
