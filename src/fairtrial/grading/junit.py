"""Reads a JUnit file."""

from xml.etree import ElementTree

from fairtrial.grading.reports import Run, TestOutcome


def read_junit(run: Run, path: str, content: bytes) -> None:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        run.is_cut_short = True
        run.problems.append(f"{path} is not a finished JUnit file: {error}.")
        return
    for suite in root.iter():
        for case in suite.findall("testcase"):
            group = case.get("classname") or suite.get("name")
            name = first = "::".join(filter(None, [group, case.get("name", "")]))
            count = 1
            while name in run.tests:
                count += 1
                name = f"{first}[{count}]"
            run.add(name, _outcome(case))
        # Some runners put the error of a suite that could not start here.
        if suite.tag == "testsuite" and (failure := suite.find("error")) is not None:
            run.broken[suite.get("name", path)] = _message(failure)


def _outcome(case: ElementTree.Element) -> TestOutcome:
    for tag in ("failure", "error"):
        if (failure := case.find(tag)) is not None:
            return TestOutcome("failed", _message(failure))
    if (skip := case.find("skipped")) is not None:
        return TestOutcome("skipped", _message(skip))
    if case.get("status") in ("notrun", "skipped", "disabled"):
        return TestOutcome("skipped")
    return TestOutcome("passed")


def _message(element: ElementTree.Element) -> str:
    return (element.get("message") or element.text or "").strip()[:4000]
