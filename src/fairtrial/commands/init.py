"""`init`: a small project that passes at once. `types`: what an editor needs to know of the TypeScript API."""

from pathlib import Path

from fairtrial.core.errors import UsageError
from fairtrial.core.languages import CONFIGS
from fairtrial.reporting.terminal import Terminal

_STARTER = Path(__file__).with_name("starter")
_TYPES = Path(__file__).parents[1] / "frontends" / "typescript" / "fairtrial.d.ts"
_HOW_TO_INCLUDE = f'For your editor and tsc to see it, "include" in tsconfig.json must cover {_TYPES.name}.'


def init(terminal: Terminal, folder: Path, in_typescript: bool) -> int:
    suffix = "ts" if in_typescript else "py"
    names = [f"fairtrial.config.{suffix}", f"evals/greet.eval.{suffix}"]
    if taken := [name for name in (*CONFIGS, *names) if (folder / name).exists()]:
        raise UsageError(f"{taken[0]} already exists, and init overwrites nothing.")
    has_own_tsconfig = in_typescript and (folder / "tsconfig.json").exists()
    if in_typescript and not has_own_tsconfig:
        names.append("tsconfig.json")
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes((_STARTER / f"{name}.txt").read_bytes())
    if in_typescript:
        (folder / _TYPES.name).write_bytes(_TYPES.read_bytes())
        names.append(_TYPES.name)
    lines = [f"wrote {name}" for name in names]
    if has_own_tsconfig:
        lines.append(_HOW_TO_INCLUDE)
    terminal.show(
        [
            *lines,
            "",
            "Run it with no key:     fairtrial run",
            "Then with a real agent: fairtrial run --agent claude-code:claude-sonnet-5",
        ]
    )
    return 0


def write_types(terminal: Terminal, folder: Path) -> int:
    (folder / _TYPES.name).write_bytes(_TYPES.read_bytes())
    terminal.show([f"wrote {folder / _TYPES.name}", _HOW_TO_INCLUDE])
    return 0
