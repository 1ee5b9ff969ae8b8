import pytest

from fairtrial.shell.reliance import may_rely_on


@pytest.mark.parametrize(
    "line",
    [
        "curl -s -d b localhost:8000/in/a.csv | jq .count",
        "for n in $(seq 30); do test -f done/a.csv && exit 0; sleep 1; done; exit 1",
        "timeout 5 sh -c 'grep -q 1,2 done/a.csv'",
        "test ! -e in/a.csv",
        "pgrep -f server.py && curl -s localhost:8000 | python3 -m json.tool | sort | tr -d ' '",
    ],
)
def test_a_line_that_calls_a_server_or_looks_at_other_files(line):
    assert not may_rely_on(line, "/w/in/a.csv", "/w")


@pytest.mark.parametrize(
    "line",
    [
        "cat in/a.csv > copy",
        "cat ./done/../in/a.csv",
        "cd in; cat a.csv",
        "cat in/?.csv",
        "cat $(echo in)/$NAME",
        "grep -rh . in",
        "grep -fin/a.csv out",
        "curl -K /w/in/a.csv",
        'test "$(<in/a.csv)" = x',
        'test "$(ls in)" = "$(ls done)"',
        "for f in in/*; do test -e done/$f; done",
        "sh -c 'diff -r in done'",
        "sh check.sh",
        "./cat out",
        "python3 -m pytest",
        "python3 -c 'import check'",
        "python3 -m json.tool in/a.csv",
    ],
)
def test_a_line_that_may_read_the_file(line):
    assert may_rely_on(line, "/w/in/a.csv", "/w")
