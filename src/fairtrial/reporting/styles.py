"""Lines for the terminal. Only a Styled part carries colour, so no text from elsewhere can."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fairtrial.core.secrets import mask
from fairtrial.core.text import printable

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_WORDS = {
    "green": ("pass", "passed", "helped", "no real difference", "fixed", "ok"),
    "red": ("fail", "failed", "made it worse", "broke", "run error", "problem"),
    "yellow": ("infra error", "error", "cancelled", "stopped", "can't tell yet", "not run", "not checked", "unnoticed"),
}


class Styled(NamedTuple):
    text: str
    style: str


Line = str | Sequence[str | Styled]


def word(text: str, width: int = 0) -> Styled:
    """An outcome, a status or an effect, in its colour."""
    return Styled(text.ljust(width), next((style for style, words in _WORDS.items() if text in words), "dim"))


def dim(text: str) -> Styled:
    return Styled(text, "dim")


def heading(text: str) -> list[Line]:
    return ["", [Styled(text, "bold")]]


def parts_of(line: Line) -> Sequence[str | Styled]:
    return [line] if isinstance(line, str | Styled) else line


def rendered(line: Line, color: bool = False) -> str:
    pieces = []
    for part in parts_of(line):
        text = printable(mask(part if isinstance(part, str) else part.text))
        pieces.append(f"\x1b[{_CODES[part.style]}m{text}\x1b[0m" if color and not isinstance(part, str) else text)
    return "".join(pieces).rstrip(" ")


def table(header: Sequence[str], rows: Iterable[Sequence[str | Styled]]) -> list[Line]:
    cells = [[Styled(name, "dim") for name in header], *rows]
    texts = [[" ".join(rendered([cell]).split()) for cell in row] for row in cells]
    widths = [max(len(row[column]) for row in texts) + 2 for column in range(len(header))]
    return [
        [
            Styled(text.ljust(width), cell.style) if isinstance(cell, Styled) else text.ljust(width)
            for cell, text, width in zip(row, row_texts, [*widths[:-1], 0], strict=True)
        ]
        for row, row_texts in zip(cells, texts, strict=True)
    ]
