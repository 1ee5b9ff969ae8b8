"""Stands between `go test` and each package's test program."""

from __future__ import annotations

import glob
import os
import re
import subprocess
import sys
import tempfile

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
reports = __import__("fairtrial_report")

FRAMED = "-test.v=test2json"
"""Makes the program begin each line of its own with MARK."""
MARK = "\x16"
STATUSES = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
PROSE = r"""(?s)//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""


def declared_tests() -> dict[str, str]:
    """The file of each test function in the package, whose folder we are in."""
    files = {}
    for path in glob.glob("*_test.go"):
        with open(path, encoding="utf-8", errors="replace") as source:
            for name in re.findall(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(", source.read()):
                files[name] = reports.in_workspace(path)
    return files


def planned_tests(program: str, arguments: list[str]) -> list[str]:
    options = dict(word.partition("=")[::2] for word in arguments)
    pattern = options.get("-test.run", "").partition("/")[0] or "."
    listed = subprocess.run([program, f"-test.list={pattern}"], capture_output=True, text=True, errors="replace")
    skipped = options.get("-test.skip", "")
    return [name for name in listed.stdout.split() if not (skipped and re.search(skipped, name))]


def only_runs_subtests(function: str, file: str) -> bool:
    """Outside of its calls of `t.Run`, it has no use for `t` that could fail it."""
    with open(os.path.basename(file), encoding="utf-8", errors="replace") as source:
        code = re.sub(PROSE, "", source.read())
    start = re.search(rf"(?m)^func {function}\((\w+) \*testing\.T\) *(?={{)", code)
    if not start:
        return False
    t, depth, run_depth = start[1], 0, 0
    for token in re.findall(rf"\b{t}\.Run\(|\b{t}\b(?!\.(?:Parallel|Log))|[(){{}}]", code[start.end() :]):
        if token == t:
            if not run_depth:
                return False
        elif token in ")}":
            if depth == run_depth:
                run_depth = 0
            depth -= 1
            if depth == 0:
                break
        else:
            depth += 1
            if token.endswith("Run(") and not run_depth:
                run_depth = depth
    return True


def hollow_tests(results: list[tuple[str, str]], files: dict[str, str]) -> set[str]:
    """Go passes a test though each of its subtests was skipped."""
    parents = {name.rpartition("/")[0] for name, _ in results}
    leaves = [(name.partition("/")[0], status) for name, status in results if "/" in name and name not in parents]
    skipped = {function for function, _ in leaves} - {function for function, status in leaves if status != "skipped"}
    return {function for function in skipped if function in files and only_runs_subtests(function, files[function])}


def run(program: str, arguments: list[str], proof: str) -> int:
    report, files = reports.Report("go test"), declared_tests()
    report.add("plan", names=[f"{files[name]}::{name}" for name in planned_tests(program, arguments) if name in files])
    # Only a program that has run its tests to the end writes a profile. Any code can print "PASS".
    argv = [program, *arguments, FRAMED, f"-test.mutexprofile={proof}"]
    process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    assert process.stdout
    printed: dict[str, list[str]] = {}
    results, current = [], ""
    for line in process.stdout:
        print(line if FRAMED in arguments else line.replace(MARK, ""), end="", flush=True)
        if started := re.search(MARK + r"=== (?:RUN|CONT|NAME) +(\S*)", line):
            current = started[1]
        elif ended := re.search(MARK + r" *--- (PASS|FAIL|SKIP): (\S+)", line):
            results.append((ended[2], STATUSES[ended[1]]))
        elif MARK not in line and len(printed.setdefault(current, [])) < 40:
            printed[current].append(line.strip())
    code = process.wait()
    has_ended = os.path.exists(proof)
    hollow = hollow_tests(results, files)
    for name, status in results:
        function = name.partition("/")[0]
        if function in hollow and status == "passed":
            status = "skipped"
        if function in files and (has_ended or code):
            message = "" if status == "passed" else "\n".join(printed.get(name, []))
            report.add("result", message, name=f"{files[function]}::{name}", status=status)
    if has_ended:
        report.end()
    return code


def main(program: str, *arguments: str) -> int:
    if reports.CLAIMED in os.environ or not program.endswith(".test"):
        os.execv(program, [program, *arguments])
    with tempfile.TemporaryDirectory() as folder:
        return run(program, list(arguments), os.path.join(folder, "profile"))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
