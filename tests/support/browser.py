"""Chromium, for the viewer's pages."""

from support import needs

QUIET = [f"--disable-{each}" for each in ("background-networking", "component-update", "sync", "quic")]


def launch(playwright):
    return playwright.chromium.launch(executable_path=needs.program("chromium"), args=QUIET)
