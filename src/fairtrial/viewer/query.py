"""What a page asks for, and long lists cut into pages."""

import math
from collections.abc import Sequence
from typing import TypeVar

from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Data

T = TypeVar("T")
PAGE_SIZE = 50


class Paging(Data):
    page: int
    pages: int
    total: int


class Query(dict[str, str]):
    """The parameters of an address, which anyone may have typed."""

    def __missing__(self, name: str) -> str:
        raise UsageError(f"The address lacks its {name}=.")

    def number(self, name: str) -> int:
        text = self[name]
        if not (text.isdecimal() and len(text) < 10):
            raise UsageError(f"In the address, {name}= must be a number, not {text!r}.")
        return int(text)

    def page_of(self, items: Sequence[T], size: int = PAGE_SIZE) -> tuple[Sequence[T], Paging]:
        pages = max(1, math.ceil(len(items) / size))
        page = min(max(1, self.number("page")), pages) if "page" in self else 1
        return items[(page - 1) * size : page * size], Paging(page=page, pages=pages, total=len(items))
