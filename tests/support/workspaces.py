"""A project whose agent runs each prompt as a shell line, in each kind of workspace."""

import pytest

from support import needs
from support.image import podman_image
from support.processes import as_ordinary_user

_AGENT = """
    async def shell(prompt, ctx):
        result = await ctx.exec(prompt)
        assert result, result
        return result.stdout
"""
_PADDING = 'import builtins; builtins.PADDING = dict.fromkeys((f"padding/{n}" for n in range(%d)), "")'


def kinds(*names):
    return pytest.mark.parametrize("kind", names)


def configure(project, kind="copy"):
    """Eval files get `PADDING`, the files that make an environment large enough for an overlay."""
    needs.program("bwrap")
    if kind == "container":
        sandbox = f"podman({podman_image()!r})"
    else:
        sandbox = "host()" if kind.startswith("host") else "bubblewrap()"
    padding = _PADDING % (150 if kind == "overlay" else 0)
    project.config(f"agent=function(shell), sandbox={sandbox}", f"{_AGENT}\n    {padding}")
    if kind.endswith("as a user"):
        as_ordinary_user(project)


def stored_bytes(project):
    return sum(file.stat().st_size for file in project.runs[-1].rglob("*") if file.is_file())
