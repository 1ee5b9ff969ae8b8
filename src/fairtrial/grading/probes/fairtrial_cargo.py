"""Stands between `cargo test` and each test program, and rustdoc."""

from __future__ import annotations

import mmap
import os
import re
import subprocess
import sys
import tempfile
import threading

sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
reports = __import__("fairtrial_report")

STATUSES = {"ok": "passed", "failed": "failed", "ignored": "skipped"}
OUR_WARNING = "warning: `--logfile` is deprecated"


def source_of(program: str) -> str:
    """The file at the root of the program's crate. Its path is written from the root of cargo's workspace."""
    with open(f"{program}.d", encoding="utf-8") as dependencies:
        path = re.split(r"(?<!\\) ", dependencies.readline().strip().partition(": ")[2])[0].replace("\\ ", " ")
    folder = os.getcwd()
    while folder != "/" and not os.path.exists(os.path.join(folder, path)):
        folder = os.path.dirname(folder)
    return str(reports.in_workspace(os.path.join(folder, path)))


def run_logged(argv: list[str], option: str) -> tuple[int, str, list[tuple[str, str]]]:
    """The exit code, the output, and each name and status in the harness's own log. Any code can print "ok"."""
    with tempfile.TemporaryDirectory() as folder:
        # rustdoc runs several harnesses, and each would empty a plain file.
        os.mkfifo(log := os.path.join(folder, "log"))
        reader = os.open(log, os.O_RDONLY | os.O_NONBLOCK)
        writer = os.open(log, os.O_WRONLY)
        os.set_blocking(reader, True)
        lines: list[str] = []
        with open(reader, encoding="utf-8", errors="replace") as pipe:
            reading = threading.Thread(target=lambda: lines.extend(pipe))
            reading.start()
            process = subprocess.Popen([*argv, option + log], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            assert process.stdout
            output = []
            for printed in process.stdout:
                text = printed.decode(errors="replace")
                if not text.startswith(OUR_WARNING):
                    print(text, end="", flush=True)
                    output.append(text)
            code = process.wait()
            os.close(writer)
            reading.join()
    return code, "".join(output), read_log(lines)


def read_log(lines: list[str]) -> list[tuple[str, str]]:
    """Each entry is a status, perhaps a reason of several lines, and a name."""
    results = []
    for entry in re.split(r"(?m)^(?=(?:ok|failed|ignored)\b)", "".join(lines)):
        status = re.match(r"ok|failed|ignored", entry)
        name = re.search(r"(\S+ - .*\(line \d+\)|\S+)( - [a-z ]+)?\n$", entry)
        if status and name:
            results.append((name[1], STATUSES[status[0]]))
    return results


def message_of(name: str, output: str) -> str:
    section = re.search(
        rf"(?ms)^---- {re.escape(name)} stdout ----\n(.*?)(?=^---- |^failures:|^note: run with)", output
    )
    return section[1].strip() if section else ""


def planned_tests(argv: list[str]) -> list[str] | None:
    """None when the program ends before its harness has started."""
    with tempfile.TemporaryDirectory() as folder:
        log = os.path.join(folder, "log")
        subprocess.run([*argv, "--list", f"--logfile={log}"], capture_output=True)
        if not os.path.exists(log):
            return None
        with open(log, encoding="utf-8", errors="replace") as listed:
            return re.findall(r"(?m)^test (\S+)$", listed.read())


def has_harness(program: str) -> bool:
    """`cargo run` comes here too, and so does a test with `harness = false`."""
    if not re.search(r"-[0-9a-f]{16}$", program) or not os.path.exists(f"{program}.d"):
        return False
    with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"RUST_TEST_THREADS") >= 0


def run_program(argv: list[str]) -> int:
    file = source_of(argv[0])
    report = reports.Report("cargo test", file)
    planned = planned_tests(argv)
    if planned is None:
        return subprocess.run(argv).returncode
    report.add("plan", names=[f"{file}::{name}" for name in planned])
    code, output, results = run_logged(argv, "--logfile=")
    for name, status in results:
        message = message_of(name, output) if status == "failed" else ""
        report.add("result", message, name=f"{file}::{name}", status=status)
    if set(planned) <= {name for name, _ in results}:
        report.end()
    # Cargo stops at the first program that fails, and the tests of the others would not be counted.
    return 0 if any(status == "failed" for _, status in results) else code


def run_rustdoc(argv: list[str]) -> int:
    report = reports.Report("cargo test")
    code, output, results = run_logged(argv, "--test-args=--logfile=")
    counts: dict[str, int] = {}
    # rustdoc's name holds a line number, which any edit above it changes.
    for name, status in sorted(results, key=lambda result: int(re.findall(r"\d+", f"0 {result[0]}")[-1])):
        file, _, item = name.rpartition("(line ")[0].partition(" - ")
        start = f"{reports.in_workspace(file)}::{item}(doc test"
        counts[start] = counts.get(start, 0) + 1
        message = message_of(name, output) if status == "failed" else ""
        number = f" {counts[start]}" if counts[start] > 1 else ""
        report.add("result", message, name=f"{start}{number})", status=status)
    report.end()
    return 0 if any(status == "failed" for _, status in results) else code


def main(program: str, *arguments: str) -> int:
    argv = [program, *arguments]
    if reports.CLAIMED not in os.environ:
        if program == "rustdoc" and "--test" in arguments:
            return run_rustdoc(argv)
        if has_harness(program):
            return run_program(argv)
    os.execvp(program, argv)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
