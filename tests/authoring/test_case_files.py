"""`load_cases`, on files as people really save them."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial import load_cases
from fairtrial.core.errors import UsageError

TABLE = [
    {"id": "007", "ask": 'Say "né", twice', "want": "0", "key": "007"},
    {"id": "b", "ask": "x\ny", "want": "", "key": "b"},
]
CSV = 'id,ask,want\n007,"Say ""né"", twice",0\nb,"x\ny",\n'
TSV = 'id\task\twant\n007\tSay "né", twice\t0\nb\t"x\ny"\t\n'
TYPED = [{"id": "a", "zero": 0, "off": False, "empty": "", "word": "no", "key": "a"}]
JSON = '{"id": "a", "zero": 0, "off": false, "empty": "", "word": "no"}'
YAML = "- id: a\n  zero: 0\n  off: false\n  empty: ''\n  word: no\n"


def load(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_cases(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", CSV, TABLE),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n"), TABLE),
        ("a.csv", 'sep=;\nid;ask;want\n007;"Say ""né"", twice";0\nb;"x\ny";\n', TABLE),
        ("a.csv", "My cases,,\n,,\n" + CSV + ",,\n\n", TABLE),
        ("a.csv", CSV.replace("id,ask,want", "ID,Ask ,WANT"), TABLE),
        ("a.csv", CSV.replace("0\nb", "0\nid,ask,want\nb"), TABLE),
        ("a.csv", ',id,ask,want\n0,007,"Say ""né"", twice",0\n1,b,"x\ny",\n', TABLE),
        ("a.tsv", TSV, TABLE),
        ("a.txt", TSV.encode("utf-16"), TABLE),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0), TABLE),
        ("a.json", f"\ufeff[{JSON}]", TYPED),
        ("a.json", f'{{"version": 1, "cases": [{JSON}]}}', TYPED),
        ("a.jsonl", f"\n{JSON}\r\n\n", TYPED),
        ("a.jsonl", f'{{"cases": [{JSON}]}}', TYPED),
        ("a.jsonl.gz", gzip.compress(JSON.encode(), mtime=0), TYPED),
        ("a.yaml", YAML, TYPED),
        ("a.yml", "a:\n  zero: 0\n  off: false\n  empty: ''\n  word: no\n", TYPED),
    ],
)
def test_the_same_cases_come_from_every_form(tmp_path, name, content, expected):
    assert load(tmp_path, name, content) == expected


BOMB = "- id: a\n  l0: &l0 [1]\n" + "".join(f"  l{n + 1}: &l{n + 1} [{f'*l{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,ask\n1,a,b\n", "a.csv:2: 'b' is under no heading"),
        ("a.csv", "id,ask\n1,a\nTotal\n", "a.csv:3: the row ends before the column 'ask'"),
        ("a.csv", 'id,ask\n1,"open\n2,b\n', "a.csv:2: unexpected end of data"),
        ("a.csv", "id,ask,n\n1,a,2\nTotal,,2\n", "a.csv:3: 'Total' looks like a row of totals"),
        ("a.csv", "ask\nWhy?\nWell, why?\nHow?\n", "a.csv:3: ' why.' is under no heading"),
        ("a.txt", "Why is it so?\nHow?\n", "a.txt:1: 'Why is it so.' is no header"),
        ("a.csv", "ask,n\na,2\nTotal,\n", "a.csv:3: 'Total' looks like a row of totals"),
        ("a.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', "'train' and 'test' may each be the list"),
        ("a.yaml", "cases: []\nevaluators: [{Judge: x}]", "holds no cases"),
        ("a.jsonl", '{"ask": 1}\n{"id": 2}\n', "a.jsonl:1: 'id' must name the case"),
        ("a.csv", "id,a,A\n1,2,3\n", "two columns are headed 'a'"),
        ("a.csv", "id,ask\n1,a\n1,b\n", "a.csv:3: the key '1' was already used on line 2"),
        ("a.csv", "id,ask\n1,né\n".encode("cp1252"), 'a.csv:2: this is not utf-8 text.*encoding="cp1252"'),
        ("a.jsonl", '{"id": 1}\n{"id": \n', "a.jsonl:3: this is not valid JSON"),
        ("a.jsonl", '{"id": 1}\n{"name": 2}\n', "a.jsonl:2: 'id' must name the case"),
        ("a.json", '[\n{"id": 1},\n3]', "a.json:3: a case must be a mapping"),
        ("a.json", '[{"id": 1, "id": 2}]', "given twice"),
        ("a.json", "[]", "holds no cases"),
        ("a.json", '[{"id": 1, "x": ' + "[" * 5000 + "]" * 5000 + "}]", "nests more than 64 deep"),
        ("a.json.gz", b"not gzip", "cannot be read"),
        ("a.yaml", "- id: a\n- id: [\n", "a.yaml:3: this is not valid YAML"),
        ("a.yaml", "- id: a\n  id: b\n", "a.yaml:2: .*given twice"),
        ("a.yaml", BOMB, "more than 1,000,000 values"),
        ("a.xlsx", "", "must end in"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_ambiguous_file_is_refused_with_its_line(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        load(tmp_path, name, content)


def test_another_key_and_encoding_can_be_named(tmp_path):
    [case] = load(tmp_path, "a.csv", "Task,Ask\n1,né\n".encode("cp1252"), key="Task", encoding="cp1252")
    assert (case["key"], case["Ask"], case["ask"]) == ("1", "né", "né")


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.lists(st.text(), min_size=1, max_size=4))
def test_any_text_survives_json_lines(tmp_path_factory, texts):
    content = "\n".join(json.dumps({"id": n, "text": text}, ensure_ascii=False) for n, text in enumerate(texts))
    assert [case["text"] for case in load(tmp_path_factory.mktemp("cases"), "a.jsonl", content)] == texts


NO_IDS = {
    "a.csv": 'ask,want,hard\n"Two, and two?",4,true\nWhat opens a lock?,key,\n',
    "titled.csv": 'Exported,today\n\nAsk,Want,Hard\nWhat opens a lock?,key,\n"Two, and two?",4,TRUE\n',
    "a.txt": "My cases;;\nwant;ask;hard\n4;Two, and two?;true\nkey;What opens a lock?;\n",
    "a.jsonl": '{"want": "key", "ask": "What opens a lock?"}\n{"ask": "Two, and two?", "want": 4, "hard": true}\n',
    "a.yaml": "name: quiz\ncases:\n- {ask: 'Two, and two?', want: 4, hard: true}\n"
    "- {ask: 'What opens a lock?', want: key, hard: null}\nevaluators:\n- LLMJudge: {rubric: polite}\n",
}


@pytest.mark.parametrize("name", NO_IDS)
def test_without_ids_a_case_has_one_key_in_every_order_and_format(tmp_path, name):
    keys = {case["ask"]: case["key"] for case in load(tmp_path, name, NO_IDS[name], key=None)}
    # Stored runs are compared by these, so they must never change.
    assert keys == {"Two, and two?": "130358c226a0", "What opens a lock?": "1fe3777fe9fa"}


@pytest.mark.parametrize("above", ["", "My questions\n\n", "# Exported: today\n# By: me\n"])
def test_a_lone_column_needs_no_id(tmp_path, above):
    cases = load(tmp_path, "a.csv", f"{above}ask\nSay a\tb\n\nkey\nSay c\n")
    assert [case["ask"] for case in cases] == ["Say a\tb", "key", "Say c"]


def test_a_repeated_row_is_a_case_of_its_own(tmp_path):
    first, other, again = (case["key"] for case in load(tmp_path, "a.csv", "ask\nWhy?\nHow?\nWhy?\n"))
    assert again == f"{first}-2"
    assert other != first


@pytest.mark.parametrize("count", [1, 2])
def test_a_line_that_holds_a_list_of_objects_is_still_one_case(tmp_path, count):
    line = {"cases": [{"n": 1}, {"n": 2}], "inputs": {"a": 1}}
    cases = load(tmp_path, "a.jsonl", f"{json.dumps(line)}\n" * count)
    assert [case["cases"] for case in cases] == [line["cases"]] * count


def test_a_named_key_must_be_there(tmp_path):
    dataset = "name: quiz\ncases: [{name: a}, {name: b}]\nevaluators: [{name: judge}]\n"
    assert [case["key"] for case in load(tmp_path, "a.yaml", dataset, key="name")] == ["a", "b"]
    with pytest.raises(UsageError, match="no header has the column 'id'"):
        load(tmp_path, "a.csv", "name,ask\n1,a\n", key="id")
    with pytest.raises(UsageError, match="key must be the name of a field"):
        load(tmp_path, "a.csv", "name,ask\n1,a\n", key=0)


@pytest.mark.parametrize("wrap", ["[deep]", "(deep,)", "{'a': deep}"])
@pytest.mark.parametrize(
    "declare", ["evaluate('a', cases=[{'key': 'k', 'x': deep}])", "Case('k', steps=[say('a')], params={'x': deep})"]
)
def test_a_case_built_in_python_has_the_same_limit_on_nesting(project, wrap, declare):
    project.evals(f"""
        from fairtrial.app import Case, say
        deep = 0
        for _ in range(5000):
            deep = {wrap}
        {declare}(lambda c, case: None)
    """)
    assert "The case 'k' nests more than 64 deep." in project.run("run", code=2).err
