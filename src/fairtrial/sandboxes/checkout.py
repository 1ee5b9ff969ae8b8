"""Checkouts of `git(url, ref)`."""

import asyncio
import os
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from fairtrial.core import answers
from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.host_proxy import host_proxies
from fairtrial.core.secrets import mask
from fairtrial.core.trees import digest, remove_tree
from fairtrial.sandboxes.environment import Git
from fairtrial.sandboxes.programs import ask_program, run_program


class Revision(NamedTuple):
    commit: str
    noted: frozenset[str]
    """The paths in it that would be answers."""
    tops: tuple[str, ...]
    """The folders of the host that it is a version of."""
    digest: str


@cache
def revision_of(source: Git) -> Revision:
    from fairtrial.core import histories

    commit, folder = _commit_of(source), _local_folder(source.url)
    git_dir, noted = "", {}
    if folder:
        git_dir = f"{folder}/.git" if os.path.exists(f"{folder}/.git") else folder
        noted[folder] = answers.noted_under(folder)
    if project := histories.noted_in_project(git_dir, commit, source.url):
        noted[project[0]] = project[1]
    paths = left_out = frozenset[str]().union(*noted.values())
    if git_dir and histories.ask(git_dir, "rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}"):
        commit = histories.last_real_change(git_dir, commit, paths)
        left_out = frozenset(answers.among(histories.files_of(git_dir, commit), paths))
    content = digest(repr([commit, sorted(left_out)])) if left_out else commit
    return Revision(commit=commit, noted=paths, tops=tuple(noted), digest=content)


def _local_folder(url: str) -> str:
    path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
    return os.path.realpath(path).removesuffix("/.git") if os.path.isdir(path) else ""


def _commit_of(source: Git) -> str:
    """A branch or a tag can move, so the commit is what names the content."""
    if re.fullmatch(r"[0-9a-f]{40}", source.ref):
        return source.ref
    if os.path.isdir(source.url):
        argv = ["-C", source.url, "rev-parse", "--verify", "--end-of-options", f"{source.ref}^{{commit}}"]
    else:
        argv = ["ls-remote", "--", source.url, source.ref, f"{source.ref}^{{}}"]
    answered, answer = ask_program("git", *argv, timeout=60, env=_git_variables())
    lines = [line.split() for line in answer.splitlines()] if answered else []
    refs = {line[-1]: line[0] for line in lines}
    names = (
        f"refs/tags/{source.ref}^{{}}",
        f"refs/tags/{source.ref}",
        f"refs/heads/{source.ref}",
        source.ref,
    )
    commit = answer if len(answer.split()) == 1 else next((refs[name] for name in names if name in refs), None)
    if answered and commit:
        return commit
    if answered and re.fullmatch(r"[0-9a-f]{7,}", source.ref):
        return source.ref
    if source.ref == "HEAD" and "Needed a single revision" in answer:
        answer = "It has no commit yet, so make one."
    raise UsageError(mask(f"git() found no {source.ref!r} in {source.url}. {'' if answered else answer}"))


def _git_variables() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}
    return env | host_proxies().variables()


async def check_out(source: Git, dest: Path) -> None:
    """One commit, with no answers, no remote and nothing later: the fix must not be readable from the history."""
    commit = revision_of(source).commit
    env = _git_variables()

    async def git(folder: Path, *arguments: str | Path) -> str:
        return await run_program("setup", "git", "-C", folder, *arguments, env=env)

    fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--depth=1", "--")
    await git(dest, "init", "--quiet", "--template=", "--initial-branch=main")
    try:
        await git(dest, *fetch, source.url, commit)
    except InfraError:
        # Some servers hand out only the tips of branches, and none expands a short id.
        mirror = dest.with_name(dest.name + ".mirror")
        await git(dest, "clone", "--quiet", "--bare", "--", source.url, mirror)
        commit = await git(mirror, "rev-parse", "--verify", f"{commit}^{{commit}}")
        await git(dest, *fetch, mirror, commit)
        remove_tree(mirror)
    commit = await asyncio.to_thread(_without_answers, dest / ".git", commit, revision_of(source).noted)
    await git(dest, "-c", "core.logAllRefUpdates=false", "reset", "--quiet", "--hard", commit)
    for name, value in (("user.name", "agent"), ("user.email", "agent@sandbox.invalid")):
        await git(dest, "config", name, value)


def _without_answers(git_dir: Path, commit: str, noted: frozenset[str]) -> str:
    """Returns the commit to check out."""
    from fairtrial.core import histories

    if not answers.among(histories.files_of(git_dir, commit), noted):
        return commit
    fetched = git_dir.rename(git_dir.with_name(".git-fetched"))
    histories.History(git_dir=str(fetched), commit=commit, branch="main", noted=noted).write(git_dir)
    remove_tree(fetched)
    return "HEAD"
