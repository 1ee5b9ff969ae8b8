"""`show --by`."""

import json
import shutil

import msgspec


def by(project, field):
    groups = project.run("show", "--by", field, "--json", code=0).json["groups"]
    return {group["value"] or group["state"]: (group["counts"]["pass"], group["counts"]["fail"]) for group in groups}


def test_fields_of_every_kind_after_the_project_is_gone(project):
    project.env["SERVICE_API_KEY"] = key = "made-up-key-0123456789"
    project.evals("""
        cases = [
            {"key": "a", "tags": ["x", "y", "x"], "meta": {"level": 10}, "note": os.environ["SERVICE_API_KEY"]},
            {"key": "b", "tags": ["y"], "meta": {"level": 9.0}, "note": "<b>|", "password": "hunter22"},
            {"key": "c", "tags": [], "meta": {"level": 9}, "note": "long " * 100},
        ]

        @evaluate("it", agent=function(echo), cases=cases, runs=2, gate=False)
        async def _(c, case):
            c.score("fit", 0.5)
            assert case["key"] != "b"

        @evaluate("bare", agent=function(echo))
        async def _(c):
            assert True
    """)
    project.run("run", code=0)
    shutil.rmtree(project.root / "evals")
    assert by(project, "tags") == {"x": (2, 0), "y": (2, 2), "missing": (2, 0)}
    assert list(by(project, "meta.level").items()) == [("9", (2, 2)), ("10", (2, 0))]
    assert by(project, "note") == {"[masked]": (2, 0), "<b>|": (0, 2), "not stored": (2, 0)}
    assert not project.files_holding(key) and not project.files_holding("hunter22")
    assert "| &lt;b&gt;\\| | 1 | 0 of 2 passed |" in project.run("show", "--by", "note", "--md").out
    assert "Did you mean 'tags'" in project.run("show", "--by", "tag", code=2).err
    assert "'meta.level'" in project.run("show", "--by", "meta", code=2).err

    out = project.run("show", "--by", "key").out
    assert "fit 0.50" in out and "No case has this field in: a/bare" in out

    (project.runs[0] / "cases.json").unlink()
    assert "stored without its cases' fields" in project.run("show", "--by", "tags", code=2).err


def test_a_value_that_was_typed_in_several_ways_is_one_group(project):
    project.evals("""
        topics = ["CAFÉ", "café", " café ", "café", "cafe\\u0301", "tea"]

        @evaluate("it", agent=function(echo), cases=[{"key": n, "topic": each} for n, each in enumerate(topics)])
        async def _(c, case):
            assert True
    """)
    project.run("run", code=0)
    assert by(project, "topic") == {"café": (5, 0), "tea": (1, 0)}


def test_the_params_of_a_suite(project):
    project.source(
        "suites.py",
        """
        from fairtrial.app import Case, Evals, Suite, say

        cases = [Case(f"c{n}", params={"paid": n > 0}, steps=[say("hi")]) for n in range(3)]
        evals = Evals(agent=echo, suites=[Suite("orders", cases=cases)])
        """,
    )
    project.run("app", "run", "--entry", "suites.py", code=0)
    assert by(project, "paid") == {"false": (1, 0), "true": (2, 0)}


def test_a_document_in_pieces_is_the_same_as_a_whole_one(project):
    project.evals("""
        @evaluate("it", agent=function(echo), cases=[{"key": f"k{n}"} for n in range(2100)])
        async def _(c, case):
            assert True
    """)
    out = project.run("run", "--json", code=0).out
    assert json.loads(out)["counts"]["pass"] == 2100
    assert out == msgspec.json.format(out, indent=2) + "\n"
