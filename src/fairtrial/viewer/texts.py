"""The texts of one attempt. A page gets the start of each, and asks for a long one when its reader does."""

from fairtrial.core.text import CUT_MARK, printable
from fairtrial.core.turns import Data

LONGEST = 20_000
ALL = 2 * 2**20
LONGEST_AFTER_ALL = 500


class Text(Data):
    text: str
    left_out: int
    """How many more characters it has."""
    position: int


class Texts:
    def __init__(self) -> None:
        self._texts: list[str] = []
        self._room = ALL
        self.cut_in_the_record = 0

    def add(self, text: str) -> Text:
        start = text[: LONGEST if self._room > 0 else LONGEST_AFTER_ALL]
        self._room -= len(start)
        self._texts.append(text)
        self.cut_in_the_record += is_cut(text)
        return Text(printable(start), len(text) - len(start), len(self._texts) - 1)

    def whole(self, position: int) -> Text | None:
        return Text(printable(self._texts[position]), 0, position) if position < len(self._texts) else None


def is_cut(text: str) -> bool:
    return bool(CUT_MARK.search(text))
