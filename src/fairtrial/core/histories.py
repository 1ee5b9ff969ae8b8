"""The git history that an agent gets: one commit and what led to it, without the answers."""

import codecs
import io
import os
import re
import subprocess
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.core import answers
from fairtrial.core.errors import InfraError
from fairtrial.core.text import clip

_MOST_SKIPPED = 500
_EMPTY_BLOB = b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def git(git_dir: str | Path, *arguments: str | Path, stdin: bytes = b"") -> bytes:
    """With none of the user's settings, whose hooks and filters are not meant for a copy."""
    env = {name: value for name, value in os.environ.copy().items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    argv = ["git", f"--git-dir={git_dir}", "-c", "core.logAllRefUpdates=false", *arguments]
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, env=env, cwd=os.path.dirname(git_dir))
    except OSError as error:
        raise InfraError(f"git could not be started: {error.strerror}.", cause="setup") from None
    if done.returncode:
        said = clip(done.stderr.decode(errors="replace").strip(), 2000)
        raise InfraError(f"git {arguments[0]} exited with {done.returncode}: {said}", cause="setup")
    return done.stdout


def ask(git_dir: str | Path, *arguments: str) -> str:
    """Empty when git has no answer."""
    try:
        return os.fsdecode(git(git_dir, *arguments)).strip()
    except InfraError:
        return ""


def files_of(git_dir: str | Path, commit: str) -> list[str]:
    return os.fsdecode(git(git_dir, "ls-tree", "-rz", "--full-tree", "--name-only", commit)).split("\0")[:-1]


def last_real_change(git_dir: str | Path, commit: str, noted: Collection[str]) -> str:
    """Skips the commits that change only answers, so that to commit an evaluation is no change of the workspace."""
    for _ in range(_MOST_SKIPPED):
        options = ("-z", "-r", "--name-only", "--no-renames", "--format=%P")
        parents, *changed = os.fsdecode(git(git_dir, "diff-tree", *options, commit)).split("\0")
        paths = {path.removeprefix("\n") for path in changed if path}
        # Git lists no files for a merge, or for a first commit.
        if not paths or answers.among(paths, noted) != paths:
            break
        commit = parents
    return commit


def noted_in_project(git_dir: str | Path, commit: str, url: str = "") -> tuple[str, frozenset[str]] | None:
    """Where this is another clone of the project's repository: the top of the project's own, and its answers."""
    for root in map(Path, sorted(answers.roots)):
        top = next((up for up in (root, *root.parents) if (up / ".git").exists()), None)
        if top is None:
            continue
        ours = top / ".git"
        remotes = ask(ours, "config", "--get-regexp", r"^remote\..*\.url$").split()[1::2]
        is_same = _has(ours, commit) or (url and _address(url) in map(_address, remotes))
        if is_same or (git_dir and _has(git_dir, ask(ours, "rev-list", "-1", "--max-parents=0", "HEAD"))):
            return str(top), answers.noted_under(str(top))
    return None


def _has(git_dir: str | Path, commit: str) -> bool:
    # Without --missing, a partial clone would ask its server.
    return bool(commit and ask(git_dir, "rev-list", "--missing=allow-any", "--no-walk", commit, "--"))


def _address(url: str) -> str:
    """The same for a repository's https and ssh addresses."""
    bare = re.sub(r"^([\w+]+://)?([^/@]*@)?", "", url.lower())
    return re.sub(r":(\d+/)?", "/", bare).rstrip("/").removesuffix(".git")


@dataclass(frozen=True)
class History:
    git_dir: str
    commit: str
    """Empty in a repository that has none yet."""
    branch: str
    noted: frozenset[str]
    tags: tuple[tuple[str, str], ...] = ()
    ignored: bytes = b""
    """The repository's own list, without which its files would show as new."""

    def describe(self) -> str:
        return repr([self.commit, self.branch, sorted(self.noted), self.tags, self.ignored])

    def write(self, dest: Path) -> None:
        """Make `dest` a .git folder. It is filled from the commit, so nothing else can come along."""
        source = Path(self.git_dir)
        hashing = f"--object-format={ask(source, 'rev-parse', '--show-object-format')}"
        git(dest, "init", "--quiet", "--template=", hashing, f"--initial-branch={self.branch}")
        for name, value in (("user.name", "agent"), ("user.email", "agent@sandbox.invalid"), ("core.bare", "false")):
            git(dest, "config", name, value)
        if self.ignored:
            (dest / "info").mkdir(exist_ok=True)
            (dest / "info/exclude").write_bytes(self.ignored)
        if not self.commit:
            return
        borrowed = dest / "objects/info/alternates"
        borrowed.write_bytes(os.fsencode(source / "objects") + b"\n")
        if any(source.glob("objects/pack/*.promisor")):
            # A partial clone has the files of its last commit only.
            (dest / "shallow").write_text(f"{self.commit}\n")
        elif (source / "shallow").exists():
            (dest / "shallow").write_bytes((source / "shallow").read_bytes())
        git(dest, "update-ref", "HEAD", self.commit)
        ids = _remove_answers(dest, f"refs/heads/{self.branch}", self.noted)
        updates = "".join(f"create {name} {ids[commit]}\n" for name, commit in self.tags if commit in ids)
        git(dest, "update-ref", "--stdin", stdin=os.fsencode(updates))
        # Not `repack`, which takes along all that a partial clone has ever fetched.
        reachable = git(dest, "rev-list", "--objects", "--all")
        git(dest, "pack-objects", "--quiet", dest / "objects/pack/pack", stdin=reachable)
        borrowed.unlink()
        # This also forgets the ends of a shallow history that are no longer there.
        git(dest, "prune")
        git(dest, "read-tree", "HEAD")


def history_of(folder: str, left_out: Collection[str]) -> History | None:
    """Of a folder whose .git is a repository, or a worktree's or submodule's pointer to one."""
    dot_git = f"{folder}/.git"
    common = ask(dot_git, "rev-parse", "--path-format=absolute", "--git-common-dir")
    if not common:
        return None
    branch = ask(dot_git, "symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or "main"
    exclude = Path(common, "info/exclude")
    ignored = exclude.read_bytes() if exclude.is_file() else b""
    commit = ask(dot_git, "rev-parse", "--quiet", "--verify", "HEAD^{commit}")
    noted, tags = frozenset(left_out), []
    if commit:
        commit = last_real_change(common, commit, noted)
        listed = ask(
            common,
            "for-each-ref",
            f"--merged={commit}",
            "--format=%(refname) %(objectname) %(*objectname)",
            "refs/tags",
        )
        tags = [(words[0], words[-1]) for words in map(str.split, listed.splitlines())]
    return History(git_dir=common, commit=commit, branch=branch, noted=noted, tags=tuple(tags), ignored=ignored)


@dataclass
class _Commit:
    """As `git fast-export` writes it."""

    mark: bytes = b""
    id: str = ""
    header: bytes = b""
    """Its author, committer and message."""
    parents: list[bytes] = field(default_factory=list)
    changes: list[tuple[str, bytes, bytes]] = field(default_factory=list)
    """The path, the blob (none for a deletion) and the whole line."""


def _remove_answers(git_dir: Path, ref: str, noted: Collection[str]) -> dict[str, str]:
    """Returns the new id of each commit. A history that never had an answer keeps its ids."""
    commits = _parse(git(git_dir, "fast-export", "--no-data", "--show-original-ids", "--reencode=no", ref))
    versions = {(path, blob) for commit in commits for path, blob, _ in commit.changes}
    unwanted = answers.among({path for path, _ in versions}, noted)
    if not unwanted:
        return {commit.id: commit.id for commit in commits}
    # An answer may have had another name before.
    blobs = {blob for path, blob in versions if path in unwanted} - {b"", _EMPTY_BLOB}
    unwanted |= {path for path, blob in versions if blob in blobs} - set(files_of(git_dir, ref))

    name, stream = os.fsencode(ref), []
    marks: dict[bytes, bytes] = {}
    for commit in commits:
        lines = [line for path, _, line in commit.changes if path not in unwanted]
        parents = [marks[parent] for parent in commit.parents]
        if commit.changes and not lines and len(parents) == 1:
            # Its message is about the answers too.
            marks[commit.mark] = parents[0]
            continue
        marks[commit.mark] = commit.mark
        stream.append(b"reset %s\ncommit %s\nmark %s\n%s\n" % (name, name, commit.mark, commit.header))
        stream += [b"from %s\n" % parent for parent in parents[:1]]
        stream += [b"merge %s\n" % parent for parent in parents[1:]]
        stream += [*lines, b"\n"]
    stream.append(b"reset %s\nfrom %s\n\n" % (name, marks[commits[-1].mark]))
    stream += [b"get-mark %s\n" % marks[commit.mark] for commit in commits]
    ids = git(git_dir, "fast-import", "--quiet", "--force", stdin=b"".join(stream)).decode().split()
    return {commit.id: new for commit, new in zip(commits, ids, strict=True)}


def _parse(exported: bytes) -> list[_Commit]:
    commits: list[_Commit] = []
    stream = io.BytesIO(exported)
    while line := stream.readline():
        word, _, rest = line.removesuffix(b"\n").partition(b" ")
        if word == b"commit":
            commits.append(_Commit())
        elif word == b"mark":
            commits[-1].mark = rest
        elif word == b"original-oid":
            commits[-1].id = rest.decode()
        elif word in (b"author", b"committer", b"encoding"):
            commits[-1].header += line
        elif word == b"data":
            commits[-1].header += line + stream.read(int(rest))
        elif word in (b"from", b"merge"):
            commits[-1].parents.append(rest)
        elif word == b"M":
            _, blob, path = rest.split(b" ", 2)
            commits[-1].changes.append((_unquoted(path), blob, line))
        elif word == b"D":
            commits[-1].changes.append((_unquoted(rest), b"", line))
    return commits


def _unquoted(path: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(path[1:-1])[0] if path.startswith(b'"') else path)
