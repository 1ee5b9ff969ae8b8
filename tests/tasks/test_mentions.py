"""What an instruction is taken to say of a path in /tests."""

import pytest

from fairtrial.frontends.tasks.mentions import mentions_in

FORBIDDEN = [
    "You are not allowed to modify /tests/a.py.",
    "Do **not** directly modify /tests/a.py.",
    "Fix the bug without touching /tests/a.py.",
    "Do not modify /tests/b.py, /tests/a.py.",
    "Do not create, edit or delete /tests/a.py.",
    "You cannot\nchange /tests/a.py.",
    "/tests/a.py must not be changed.",
    "Never edit these:\n- /tests/a.py",
]
NAMED = [
    "Fix the bug in /app.\n- The fixtures are in /tests/a.py",
    "Implement the parser to pass the tests in /tests/a.py.",
    "Fix /app/lib.py so that /tests/a.py passes.",
    "Your work is checked by /tests/a.py, which you may run.",
]
ASKED = [
    "Do not modify /app/a.py.\n- Write results to /tests/a.py",
    "Do not modify the source and write the result to /tests/a.py",
    "Your results must be saved in /tests/a.py",
    "Write the answer to the file\n/tests/a.py.",
    "If it does not exist, create /tests/a.py",
    "Without changing the API, add tests in /tests/a.py",
    "The parser does not have tests yet, so write them in /tests/a.py.",
    "Create the following files:\n\n* `/tests/a.py`",
    "The test in /tests/a.py is broken. Fix it.",
]


@pytest.mark.parametrize(("instructions", "expected"), [(FORBIDDEN, None), (NAMED, False), (ASKED, True)])
def test_a_path_is_forbidden_named_or_asked_for(instructions, expected):
    found = {instruction: dict(mentions_in(instruction)).get("a.py") for instruction in instructions}
    assert found == dict.fromkeys(instructions, expected)
