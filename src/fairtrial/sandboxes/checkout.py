"""Checkouts of `git(url, ref)`."""

import os
import re
from functools import cache
from pathlib import Path

from fairtrial.core.errors import InfraError, UsageError
from fairtrial.core.secrets import mask
from fairtrial.core.trees import remove_tree
from fairtrial.sandboxes.environment import Git
from fairtrial.sandboxes.programs import ask_program, run_program


@cache
def commit_of(source: Git) -> str:
    """A branch or a tag can move, so the commit is what names the content."""
    if re.fullmatch(r"[0-9a-f]{40}", source.ref):
        return source.ref
    if os.path.isdir(source.url):
        argv = ["-C", source.url, "rev-parse", "--verify", "--end-of-options", f"{source.ref}^{{commit}}"]
    else:
        argv = ["ls-remote", "--", source.url, source.ref, f"{source.ref}^{{}}"]
    answered, answer = ask_program("git", *argv, timeout=60)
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
    raise UsageError(mask(f"git() found no {source.ref!r} in {source.url}. {'' if answered else answer}"))


async def check_out(source: Git, dest: Path) -> None:
    """One commit, with no remote and nothing later: the fix must not be readable from the history."""
    commit = commit_of(source)
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE")}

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
    await git(dest, "-c", "core.logAllRefUpdates=false", "reset", "--quiet", "--hard", commit)
    for name, value in (("user.name", "agent"), ("user.email", "agent@sandbox.invalid")):
        await git(dest, "config", name, value)
