"""One task folder, read and checked. A task without steps is taken for one with a single step."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from fairtrial.authoring.decoding import decoded
from fairtrial.core.errors import UsageError
from fairtrial.core.trees import Item, Tree, digest
from fairtrial.frontends.tasks import fields
from fairtrial.sandboxes.baseline import Baseline
from fairtrial.sandboxes.ignore_rules import IgnoreRules

T = TypeVar("T", fields.Agent, fields.Verifier)
TASK_FILE = "task.toml"
LARGEST_TEXT = 2**22
VERIFIER_SECONDS = 600
_IGNORE_FILE = ".harborignore"
_CANARY = re.compile(r"(?i)\A([ \t]*(<!--.*canary.*-->|#.*canary.*)[ \t]*(\n|\Z))*([ \t]*\n)*")


class Step(msgspec.Struct, frozen=True, eq=False):
    """With what it takes over from the task filled in."""

    name: str
    """Empty in a task without steps."""
    folder: Path
    instruction: str
    tests: Sequence[Path]
    """Each is laid over those before."""
    solution: Path | None
    agent: fields.Agent
    verifier: fields.Verifier
    artifacts: Sequence[fields.Artifact]
    min_reward: dict[str, float]
    healthcheck: fields.Health | None

    @property
    def is_separate(self) -> bool:
        return self.verifier.environment_mode == "separate"


class Task:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.refuse_outside(folder / TASK_FILE)
        try:
            self.text = _text(folder / TASK_FILE)
            self.file = fields.task_file(self.text)
        except UsageError as error:
            raise UsageError(f"{TASK_FILE}: {str(error).rstrip('.')}.") from None
        self.steps = [self._step(each, folder / "steps" / each.name) for each in self.file.steps]
        self.steps = self.steps or [self._step(fields.Step(""), folder)]

    def _step(self, own: fields.Step, folder: Path) -> Step:
        task = self.file
        if not (folder / "instruction.md").is_file():
            raise UsageError(f"it has no {self.shown(folder / 'instruction.md')}.")
        self.refuse_outside(folder / "instruction.md")
        instruction = _CANARY.sub("", _text(folder / "instruction.md"))
        if not instruction.strip():
            raise UsageError(f"{self.shown(folder / 'instruction.md')} is empty.")
        folders = list(dict.fromkeys([self.folder, folder]))
        solution = next((each / "solution" for each in reversed(folders) if (each / "solution").is_dir()), None)
        bar = own.min_reward
        return Step(
            name=own.name,
            folder=folder,
            instruction=instruction,
            tests=[each / "tests" for each in folders if (each / "tests").is_dir()],
            solution=solution if solution and (solution / "solve.sh").is_file() else None,
            agent=_laid_over(task.agent, own.agent),
            verifier=msgspec.structs.replace(
                _laid_over(task.verifier, own.verifier),
                timeout_sec=own.verifier.timeout_sec or task.verifier.timeout_sec or VERIFIER_SECONDS,
                env=task.verifier.env | own.verifier.env,
                collect=task.verifier.collect + own.verifier.collect,
            ),
            artifacts=fields.as_artifacts(task.artifacts + own.artifacts),
            min_reward={} if bar is None else bar if isinstance(bar, dict) else {"reward": bar},
            healthcheck=own.healthcheck,
        )

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.folder))

    def items(self, top: Path) -> Iterator[Item]:
        """Of one of its folders, without what a .harborignore names. A link may lead anywhere in the task."""
        self.refuse_outside(top)
        items = list(Tree(top, follow_links=True, is_whole=True).items())
        for item in items:
            self.refuse_outside(Path(item.source))
        rules = {item.path: item.content() for item in items if Path(item.path).name == _IGNORE_FILE}
        ignoring = IgnoreRules(Baseline(None), rules, _IGNORE_FILE)
        ignored: set[str] = set(rules)
        for item in items:
            is_ignored = rules and item.path != "." and ignoring.ignores(item.path + "/" * (item.kind == "folder"))
            if is_ignored or item.path.rpartition("/")[0] in ignored:
                ignored.add(item.path)
            if item.path not in ignored:
                yield item

    def refuse_outside(self, path: Path) -> None:
        if path.is_symlink() and not path.exists():
            return
        if not path.resolve().is_relative_to(self._real_folder):
            raise UsageError(f"a link in it leads out of the task's folder, to {path.resolve()}.")

    @cached_property
    def _real_folder(self) -> Path:
        return self.folder.resolve()

    def digest_of(self, *folders: Path | None) -> str:
        items = (item for folder in folders if folder and folder.is_dir() for item in self.items(folder))
        return digest("\n".join(item.digest_line() for item in items))


def _laid_over(under: T, over: T) -> T:
    given = {name: value for name, value in msgspec.structs.asdict(over).items() if value is not None}
    if over.network_mode:
        given["allowed_hosts"] = over.allowed_hosts
    if given.get("environment_mode") == "shared":
        given["environment"] = None
    return msgspec.structs.replace(under, **given)


def _text(file: Path) -> str:
    if file.stat().st_size > LARGEST_TEXT:
        raise UsageError(f"{file.name} is larger than 4 MiB.")
    return decoded(file.read_bytes(), file).replace("\r\n", "\n")
