"""The one HTML page. It holds its style and its scripts, and may load nothing from elsewhere."""

import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import msgspec

_BROWSER = Path(__file__).with_name("browser")
_IMPORT = re.compile(r"(?<=from ')\.[./\w-]+(?=')")


def served_page() -> str:
    return _page(connect="'self'", data="")


def page_holding(parts: Mapping[str, object]) -> str:
    """Each part is an element of its own, which is parsed only when a view needs it."""
    elements = (
        f'<script type="application/json" id="data-{name}">{_json(part)}</script>' for name, part in parts.items()
    )
    return _page(connect="'none'", data="\n".join(elements))


def _page(connect: str, data: str) -> str:
    style = "".join(path.read_text("utf-8") for path in sorted(_BROWSER.glob("styles/*.css")))
    modules = {_name_of(path): _as_address(path) for path in sorted(_BROWSER.rglob("*.js"))}
    template = (_BROWSER / "page.html").read_text("utf-8")
    nonce = secrets.token_hex(16)
    return template.format(nonce=nonce, connect=connect, style=style, modules=_json({"imports": modules}), data=data)


def _name_of(module: Path) -> str:
    return module.resolve().relative_to(_BROWSER.resolve()).as_posix()


def _as_address(module: Path) -> str:
    """With an import map the modules stand in one file as they are written, so no bundler is needed."""
    source = _IMPORT.sub(lambda found: _name_of(module.parent / found[0]), module.read_text("utf-8"))
    return "data:text/javascript;charset=utf-8," + quote(source, safe=" '(){}[],;:=/.$`*@")


def _json(value: object) -> str:
    # No "<" is left, so nothing in it can end its element.
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")
