"""The commit and the branch that a project is at, as git and the CI service tell them."""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fairtrial.core.text import clip
from fairtrial.core.trees import file_digest
from fairtrial.records.format import Origin
from fairtrial.records.repository import ask_git, top_of_repository

MOST_PATHS = 200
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
        if found := _read_status(ask_git(self._root, self._variables, _STATUS) or ""):
            self._from_git = replace(found, digests={path: _digest_of(top / path) for path in found.modified})


def _digest_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            facts = file.stat()
            return file_digest(str(file)) if facts.st_size <= _LARGEST_TO_HASH else str(facts.st_mtime_ns)
    return "no file"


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
