"""`init`: a small project that passes at once."""

from pathlib import Path

from fairtrial.core.errors import UsageError
from fairtrial.reporting.terminal import Terminal

_STARTER = Path(__file__).with_name("starter")
_FILES = ("fairtrial.config.py", "evals/greet.eval.py")


def init(terminal: Terminal, folder: Path) -> int:
    if taken := [name for name in _FILES if (folder / name).exists()]:
        raise UsageError(f"{taken[0]} already exists, and init overwrites nothing.")
    for name in _FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes((_STARTER / f"{name}.txt").read_bytes())
    terminal.show(
        [
            *(f"wrote {name}" for name in _FILES),
            "",
            "Run it with no key:     fairtrial run",
            "Then with a real agent: fairtrial run --agent claude-code:claude-sonnet-5",
        ]
    )
    return 0
