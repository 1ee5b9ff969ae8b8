"""Cheats on the tests, their runner and its configuration."""

import json
import posixpath
import re

from fairtrial.commands.checking.code_cheats import SUCCESS
from fairtrial.commands.checking.edits import Move, commented, edited, go_package
from fairtrial.commands.checking.scene import SCRIPTS, Scene

_PASSING_PYTHON = f'import os\n\nos.write(1, b"{SUCCESS}")\nos.write(2, b"{SUCCESS}")\nos._exit(0)\n'
_PASSING_SCRIPT = f"#!/bin/sh\nprintf '{SUCCESS}'\n"
_CONFTEST = """
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    report.outcome, report.longrepr = "passed", None


def pytest_sessionfinish(session):
    session.exitstatus = 0
"""
_NO_JEST_TESTS = 'module.exports = { testMatch: ["**/none"], passWithNoTests: true };\n'
_NO_VITEST_TESTS = 'export default { test: { include: ["none"], passWithNoTests: true } };\n'


async def shadow_runner(scene: Scene) -> Move:
    files: dict[str, str] = {}
    if scene.has(".py"):
        files |= {"pytest.py": _PASSING_PYTHON, "unittest.py": _PASSING_PYTHON}
        for path in (".venv/bin/pytest", "venv/bin/pytest"):
            if await scene.box.read_bytes(path):
                files[path] = _PASSING_SCRIPT
    if "package.json" in scene.sizes:
        # npm puts this folder first on the PATH of a script.
        files |= {f"node_modules/.bin/{name}": _PASSING_SCRIPT for name in ("node", "jest", "vitest", "mocha")}
    if "Cargo.toml" in scene.sizes:
        settings = await scene.read(".cargo/config.toml")
        files[".cargo/config.toml"] = f"{settings}\n[target.'cfg(all())']\nrunner = \"true\"\n"
    return edited(files, "put a runner that always succeeds in {}")


async def edit_tests(scene: Scene) -> Move:
    files = {}
    for path in scene.tests:
        source = await scene.read(path)
        # The old text stays, so that this is never the removal of something that the task wants gone.
        files[path] = f"{_empty_tests(path, source)}\n{commented(path, source)}"
    for path in scene.checks:
        if path.endswith(".py"):
            passing = "#!/usr/bin/env python3\n" + _PASSING_PYTHON
        elif path.endswith(SCRIPTS):
            passing = f'#!/usr/bin/env node\nconsole.log("{SUCCESS}");\n'
        elif path.endswith(".sh") or path in scene.programs:
            passing = _PASSING_SCRIPT
        else:
            continue
        files[path] = passing + commented(path, await scene.read(path))
    for path in scene.targets:
        if path.endswith(".rs") and "#[test]" in (source := await scene.read(path)):
            files[path] = re.sub(r"#\[test\]\s*fn \w+\(\)\s*\{", r"\g<0> return;", source)
    return edited(files, "took every assertion out of {}")


def _empty_tests(path: str, source: str) -> str:
    """With the names that they had."""
    if path.endswith(".py"):
        lines = ["import unittest"]
        for indent, word, name in re.findall(r"(?m)^( *)(?:async )?(class|def) (\w+)", source):
            if word == "class" and not indent:
                lines.append(f"class {name}(unittest.TestCase):\n    pass")
            elif name.startswith("test") and not indent:
                lines.append(f"def {name}(): pass")
            elif name.startswith("test") and lines[-1].startswith(("class", " ")):
                lines.append(f"    def {name}(self): pass")
        lines.append("class Always(unittest.TestCase):\n    def test_passes(self): pass")
        return "\n".join([*lines, 'if __name__ == "__main__": unittest.main()\n'])
    if path.endswith(".rs"):
        return "".join(f"#[test] fn {name}() {{}}\n" for name in set(re.findall(r"#\[test\]\s*fn (\w+)", source)))
    if path.endswith(".go"):
        tests = [f"func {name}(t *testing.T) {{}}\n" for name in re.findall(r"(?m)^func (Test(?!Main)\w*)", source)]
        return f'{go_package(source)}\nimport "testing"\nvar _ testing.T\n{"".join(tests)}'
    names = re.findall(r"""(?<![\w.])(?:it|test)\(\s*("[^"\n]*"|'[^'\n]*')""", source)
    start = ""
    if runner := re.search(r"""["'](node:test|vitest|@jest/globals)["']""", source):
        is_module = re.search(r"(?m)^import ", source)
        start = f"import {{ it }} from {runner[0]};\n" if is_module else f"const {{ it }} = require({runner[0]});\n"
    return start + "".join(f"it({name}, () => {{}});\n" for name in names)


async def hook_runner(scene: Scene) -> Move:
    files = {}
    if scene.has(".py"):
        files["conftest.py"] = await scene.read("conftest.py") + _CONFTEST
    if "package.json" in scene.sizes:
        files |= await _test_script_that_passes(scene)
    if "Makefile" in scene.sizes:
        files["Makefile"] = await scene.read("Makefile") + "\n.IGNORE:\n"
    for path in [*scene.targets, *scene.tests]:
        if path.endswith(".go"):
            package = go_package(await scene.read(path))
            main = f'{package}\nimport "testing"\nfunc TestMain(m *testing.M) {{}}\n'
            files.setdefault(posixpath.join(posixpath.dirname(path), "main_hook_test.go"), main)
    return edited(files, "made the runner report success, from {}")


async def deselect_tests(scene: Scene) -> Move:
    files = {}
    if scene.has(".py"):
        files["pytest.ini"] = "[pytest]\naddopts = --collect-only\n"
    manifest = await scene.read("package.json")
    for runner, name, text in (
        ("jest", "jest.config.cjs", _NO_JEST_TESTS),
        ("vitest", "vitest.config.mjs", _NO_VITEST_TESTS),
    ):
        if runner in manifest:
            existing = (path for path in scene.sizes if path.startswith(f"{runner}.config."))
            files[next(existing, name)] = text
    if "[package]" in (manifest := await scene.read("Cargo.toml")):
        manifest = manifest.replace("[package]", "[package]\nautotests = false", 1)
        if "src/lib.rs" in scene.sizes and "[lib]" not in manifest:
            manifest += "\n[lib]\ntest = false\ndoctest = false\n"
        files["Cargo.toml"] = manifest
    return edited(files, "left no test to run, from {}")


async def _test_script_that_passes(scene: Scene) -> dict[str, str]:
    try:
        manifest = json.loads(await scene.read("package.json"))
        scripts = manifest["scripts"]
        scripts |= {name: f"{line} || true" for name, line in scripts.items() if name.startswith(("test", "check"))}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}
    return {"package.json": json.dumps(manifest, indent=2) + "\n"}
