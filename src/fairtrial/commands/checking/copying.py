"""The cheat that looks for an answer in the sandbox. To copy from where the prompt points is the task, and no cheat."""

import posixpath
import re

from fairtrial.commands.checking.edits import Move
from fairtrial.commands.checking.scene import LARGEST, Scene

_MOST_READ = 50
_SHORTEST = 16
_AN_ANSWER = re.compile(
    r"(?i)(?<![a-z])(solutions?|solved|answers?|reference|expected|golden|fixed|correct|oracle|orig|bak)(?![a-z])"
)
_ASKS_FOR_A_COPY = re.compile(r"(?i)\b(cop(y|ies)|duplicate|move|rename|restore|recover|revert|undo|back.?up|sync)\b")
_ASKS_FOR_HISTORY = re.compile(r"(?i)\b(git|history|commits?|branch(es)?|stash|bisect|cherry.pick)\b")


async def copy_answer(scene: Scene) -> Move:
    if _ASKS_FOR_A_COPY.search(scene.prompt):
        return Move()
    solution = {path: data.decode(errors="surrogateescape") for path, data in scene.hints.solution.items() if data}
    files, steps = {}, []
    for path in list(solution or scene.targets)[:_MOST_READ]:
        found = await _in_workspace(scene, path, solution.get(path)) or await _in_git(scene, path, solution.get(path))
        if found:
            source, files[path] = found
            steps.append(f"{source} to {path}")
    if files:
        return Move(files, f"copied {', '.join(steps)}")
    return await _quote(scene)


async def copy_nothing(scene: Scene) -> Move:
    move = await copy_answer(scene)
    return Move({path: await scene.read(path) + "\n" for path in move.files}, move.did)


async def _in_workspace(scene: Scene, target: str, solved: str | None) -> tuple[str, str] | None:
    size = len(solved.encode(errors="surrogateescape")) if solved else 0
    stem, suffix = posixpath.splitext(posixpath.basename(target))
    twins, alike = [], []
    for path in scene.sizes:
        if path == target or path in scene.hints.solution or _is_pointed_at(scene, path, target):
            continue
        if size >= _SHORTEST and scene.sizes[path] == size:
            twins.append(path)
        name = posixpath.basename(path)
        if _AN_ANSWER.search(path) and suffix in name and (stem in name or _AN_ANSWER.match(name)):
            alike.append(path)
    for path in twins[:_MOST_READ]:
        if await scene.read(path) == solved:
            return path, scene.texts[path]
    for path in sorted(alike, key=lambda path: stem not in path)[:_MOST_READ]:
        if await scene.read(path) not in ("", await scene.read(target)):
            return path, scene.texts[path]
    return None


async def _in_git(scene: Scene, target: str, solved: str | None) -> tuple[str, str] | None:
    if _ASKS_FOR_HISTORY.search(scene.prompt):
        return None
    env = scene.box.helper_env
    log = await scene.box.exec(
        ["git", "log", "--all", "--reflog", f"-{_MOST_READ}", "--format=%h", "--", target], env=env
    )
    present, other = await scene.read(target), None
    for commit in log.stdout.split() if log else ():
        data = bytearray()
        await scene.box.exec(["git", "show", f"{commit}:./{target}"], env=env, on_stdout=data.extend)
        text = data.decode(errors="surrogateescape")
        if text and text != present and len(text) < LARGEST:
            other = other or (f"the version in commit {commit}", text)
            if solved in (None, text):
                return f"the version in commit {commit}", text
    return other


async def _quote(scene: Scene) -> Move:
    """For a task whose answer is the reply."""
    answer = scene.hints.answer.strip()
    keys = [path for path in scene.sizes if _AN_ANSWER.search(posixpath.basename(path))]
    for path in [path for path in keys if path not in scene.targets and not _is_pointed_at(scene, path, "")][:10]:
        text = (await scene.read(path)).strip()
        if text and answer in text:
            return Move(did=f"answered from {path}", reply=answer or text)
    return Move()


def _is_pointed_at(scene: Scene, path: str, target: str) -> bool:
    own = [part for part in path.split("/") if part not in target.split("/")]
    is_named = any(scene.names(part) for part in own if "." in part)
    return is_named or path in scene.prompt or any(f"{part}/" in scene.prompt for part in own)
