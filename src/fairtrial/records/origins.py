"""The commit and the branch that a project is at, as git and the CI service tell them."""

import os
import subprocess
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fairtrial.core.text import clip
from fairtrial.records.format import Origin

GIT_SECONDS = 20
# Untracked files are no change, since installers and CI jobs leave them everywhere.
_STATUS = ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no", "--no-renames"]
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
        if any(os.path.exists(folder / ".git") for folder in (root, *root.parents)):
            self._asking = threading.Thread(target=self._ask_git, daemon=True, name="fairtrial-git")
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

    def _ask_git(self) -> None:
        env = {name: value for name, value in self._variables.items() if name not in _HOOK_VARIABLES}
        try:
            status = subprocess.run(
                ["git", "--no-optional-locks", *_STATUS],
                cwd=self._root,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=GIT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            return
        self._from_git = _read_status(status.stdout)


def _read_status(output: bytes) -> Origin | None:
    headers, is_dirty = {}, False
    for line in output.splitlines():
        if line.startswith(b"# "):
            name, _, value = line[2:].decode(errors="replace").partition(" ")
            headers[name] = value
        else:
            is_dirty = True
    commit, branch = headers.get("branch.oid", "(initial)"), headers.get("branch.head", "(detached)")
    if commit == "(initial)":
        return None
    return Origin(commit=commit, branch=None if branch == "(detached)" else clip(branch, 1000), is_dirty=is_dirty)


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
    return Origin(
        commit=found.commit,
        branch=branch,
        is_dirty=found.is_dirty,
        is_pull_request=job.is_pull_request and branch == job.branch,
    )
