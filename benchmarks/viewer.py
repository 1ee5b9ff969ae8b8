"""The viewer's first screen, for a small run and a large one."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import BIN, Command, Row, project

ROUNDS = 5


def viewer(scratch: Path) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright
    from support.browser import launch

    folders = {count: project(scratch, "trivial") for count in (100, 100_000)}
    for count, folder in folders.items():
        Command([BIN / "fairtrial", "run"], folder, {"COUNT": count, "SLEEP": 0}).run()
    with sync_playwright() as playwright:
        browser = launch(playwright)
        rounds = [[_screens(browser, folder, count) for count, folder in folders.items()] for _ in range(ROUNDS)]
    (small, _), (large, listed) = (
        map(statistics.median, zip(*each, strict=True)) for each in zip(*rounds, strict=True)
    )
    figures = f"{large:.2f} s; {small:.2f} s. Its list of attempts then takes {listed:.2f} s"
    yield "The viewer's first screen at 100,000 attempts, against 100", figures, large / small, 3


def _screens(browser, folder: Path, count: int) -> tuple[float, float]:
    """Seconds from the command to the overview, and from there to the list."""
    page, argv = browser.new_page(), [BIN / "fairtrial", "view", "--no-open"]
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "env": {"PATH": os.environ["PATH"]}}
    began = time.perf_counter()
    with subprocess.Popen(argv, cwd=folder, text=True, **quiet) as server:
        try:
            page.goto(server.stdout.readline().strip())
            _wait_for(page, f"{count:,} of {count:,} passed")
            first = time.perf_counter()
            page.keyboard.press("5")
            _wait_for(page, "case 0")
            return first - began, time.perf_counter() - first
        finally:
            page.close()
            server.terminate()


def _wait_for(page, text: str) -> None:
    """It looks at each frame, where a locator would wait longer and longer between its looks."""
    page.wait_for_function("text => document.body.innerText.includes(text)", arg=text)
