"""A project in a temporary folder, driven through the real command."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

from support.needs import REPO, TEST_CACHE, dev_node_modules, node_modules

COMMAND = str(Path(sys.executable).with_name("fairtrial"))
# Only what installers need passes through, so no key or model setting of this machine reaches a test.
INHERITED = (
    "PATH",
    "HOME",
    "LANG",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
)
IMPORTS = """\
import asyncio, os, re, sys, time
from pathlib import Path
from fairtrial import *
from fairtrial.agents import *
from fairtrial.sandboxes import *

async def echo(prompt):
    return prompt

def note(line, name="ledger"):
    with open(name, "a") as file:
        print(line, file=file)

"""
TS_IMPORTS = """\
import assert from 'node:assert/strict'
import { appendFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  Case, Compare, InfraError, Overlay, Reply, Suite, ToolCall, command, createEvals, defineConfig, defineEnvironment,
  defineExperiment, evaluate, expect, fn, group, host, loadCases, noop, path, reference, resume, say, secret,
} from 'fairtrial'

async function echo(prompt: string) { return prompt }
function note(line: unknown, name = 'ledger') { appendFileSync(name, `${line}\\n`) }

"""


def clean_env(**extra):
    env = {name: os.environ[name] for name in INHERITED if name in os.environ}
    # A provider that keeps failing is otherwise waited for for minutes.
    return {**env, "FAIRTRIAL_CACHE_DIR": str(TEST_CACHE), "FAIRTRIAL_PATIENCE": "3s", **extra}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def evaluations(self):
        return {each["name"]: each for run in self.json["runs"] for each in run["evaluations"]}

    @property
    def attempts(self):
        evaluations = [each for run in self.json["runs"] for each in run["evaluations"]]
        return [attempt for each in evaluations for cell in each["cells"] for attempt in cell["attempts"]]

    @property
    def outcomes(self):
        return [attempt["outcome"] for attempt in self.attempts]

    def __repr__(self):
        out = self.out
        if out.startswith('{\n  "schemaVersion": 1,\n  "status"') and "runs" in self.json:
            out = "\n".join(map(_in_brief, self.attempts[:20]))
        return f"exit {self.code}\n--- stdout\n{out[-6000:]}\n--- stderr\n{self.err[-6000:]}"


def _in_brief(attempt):
    failed = [each for each in attempt["assertions"] if each["status"] != "passed"]
    return f"{attempt['outcome']} {attempt.get('error', '')} {failed}"


class Project:
    def __init__(self, root):
        self.root = root
        self.env = {}
        self.prefix = []
        self._processes = []
        root.mkdir(parents=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(textwrap.dedent(content).lstrip("\n"))
        return path

    def source(self, name, text):
        """Write a Python or TypeScript file that starts with the usual imports."""
        return self.write(name, (IMPORTS if name.endswith(".py") else TS_IMPORTS) + textwrap.dedent(text).lstrip("\n"))

    def config(self, options, before=""):
        return self.source("fairtrial.config.py", f"{textwrap.dedent(before)}\nconfig = Config({options})\n")

    def evals(self, text, name="a"):
        return self.source(f"evals/{name}.eval.py", text)

    def ts_evals(self, text, name="a"):
        return self.source(f"evals/{name}.eval.ts", text)

    def link_node_modules(self):
        """The packages in the repository's package.json, such as zod and the AI SDK."""
        (self.root / "node_modules").symlink_to(dev_node_modules())

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def place(self, name, text):
        """`name:line` of the first line that holds the text."""
        lines = (self.root / name).read_text().splitlines()
        return f"{name}:{next(n for n, line in enumerate(lines, 1) if text in line)}"

    def lines(self, name):
        path = self.root / name
        return path.read_text().splitlines() if path.exists() else []

    def start(self, *args, env=None, cwd=".", **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*self.prefix, COMMAND, *map(str, args)],
            cwd=self.root / cwd,
            env=clean_env(**self.env | (env or {})),
            text=True,
            **pipes | options,
        )
        self._processes.append(process)
        return process

    def finish(self, process, code=None, timeout=240):
        out, err = process.communicate(timeout=timeout)
        result = Result(process.returncode, out, err)
        assert code is None or result.code == code, repr(result)
        return result

    def run(self, *args, code=None, timeout=240, **options):
        """Run the command to its end. With `code`, also assert its exit code."""
        return self.finish(self.start(*args, **options), code, timeout)

    @property
    def runs(self):
        return sorted((self.root / ".fairtrial" / "runs").glob("2*"))

    def own_cache(self):
        """For a test that looks at the cache, or needs it empty."""
        self.env["FAIRTRIAL_CACHE_DIR"] = str(cache := self.root.parent / "cache")
        return cache

    def copy_example(self, name):
        shutil.copytree(REPO / "examples" / name, self.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
        if name == "retry":
            # Installed outside, since no test's sandbox reaches a registry.
            installed = f"node_modules: path('{node_modules('vitest@3.2.7', 'vite@6.4.6')}') }}"
            self.edit("evals/retry.eval.ts", " }, setup: ['npm install']", f", {installed}")

    def files_holding(self, text):
        files = (path for path in (self.root / ".fairtrial").rglob("*") if path.is_file())
        return [path for path in files if text.encode() in path.read_bytes()]

    def end_processes(self):
        for process in self._processes:
            if process.poll() is None:
                process.kill()
                process.wait()
