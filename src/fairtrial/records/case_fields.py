"""The fields of a run's cases. They are apart from the plan, so that only those who show them pay for reading them."""

from pathlib import Path

import msgspec

from fairtrial.core.errors import UsageError
from fairtrial.core.turns import Data

FILE = "cases.json"
LONGEST_VALUE = 200
MOST_ITEMS = 20
MOST_FIELDS = 100
DEEPEST = 4
LONGEST_TEXT = 20_000
ALL_TEXTS = 16 * 2**20
"""Of one run. Its long values share it equally."""

Value = str | list[str] | bool | None
"""As `--where` spells it. None where the case lacks the field, and False where its value is not stored."""
Columns = dict[str, list[Value]]
"""By dotted name, a value for each case, in the order of the plan. The plan has the keys."""


class CaseFields(Data):
    tables: list[Columns]
    cells: dict[int, int]
    """By the number of a cell's first attempt, the position of its table."""
    texts: dict[int, dict[str, dict[int, str]]] = {}
    """By table, field and the case's position, the values that are too long for the table."""


def read_case_fields(run: Path) -> CaseFields:
    try:
        return msgspec.json.decode((run / FILE).read_bytes(), type=CaseFields)
    except FileNotFoundError:
        raise UsageError(
            f"The run {run.name} was stored without its cases' fields. Run it again to have them."
        ) from None
    except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise UsageError(f"The run {run.name} has a damaged {FILE}: {error}") from None
