"""How output should look, from the flags, their variables and the terminal."""

import math
import os

import msgspec

from fairtrial.core.errors import UsageError

CHOICES = {
    "ui": ("auto", "live", "plain", "agent"),
    "log_order": ("stream", "grouped"),
    "log_prefix": ("task", "none"),
    "output_logs": ("full", "errors-only", "none"),
}
_CODING_AGENTS = (
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    "GEMINI_CLI",
    "OPENCODE",
    "CURSOR_AGENT",
    "AI_AGENT",
)


class OutputSettings(msgspec.Struct, frozen=True):
    ui: str = "plain"
    """Never "auto". "json" stands for no terminal UI at all."""
    color: bool = False
    log_order: str = "stream"
    log_prefix: str = "task"
    output_logs: str = "full"
    heartbeat: float = 30
    verbose: bool = False


def _is_set(name: str) -> bool:
    return os.environ.get(name, "").lower() not in ("", "0", "false")


def _choice(name: str, flag: str | None) -> str | None:
    variable = f"FAIRTRIAL_{name.upper()}"
    value = flag or os.environ.get(variable, "").strip().lower() or None
    if value is not None and value not in CHOICES[name]:
        raise UsageError(f"{variable} must be one of {', '.join(CHOICES[name])}, not {value!r}.")
    return value


def output_settings(
    is_terminal: bool, *, json: bool = False, color: bool | None = None, verbose: bool = False, **flags: str | None
) -> OutputSettings:
    is_terminal = is_terminal and os.environ.get("TERM") != "dumb"
    if color is None and os.environ.get("FAIRTRIAL_COLOR"):
        color = _is_set("FAIRTRIAL_COLOR")
    if color is None and os.environ.get("NO_COLOR"):
        color = False
    ui = _choice("ui", flags.get("ui")) or "auto"
    if json:
        ui = "json"
    elif ui == "auto" and not color and any(map(_is_set, _CODING_AGENTS)):
        ui = "agent"
    elif ui == "auto":
        ui = "live" if color or (is_terminal and not _is_set("CI")) else "plain"
    if ui == "live" and color is False:
        ui = "plain"
    return OutputSettings(
        ui,
        ui not in ("agent", "json") and (is_terminal or ui == "live" if color is None else color),
        _choice("log_order", flags.get("log_order")) or "stream",
        _choice("log_prefix", flags.get("log_prefix")) or "task",
        _choice("output_logs", flags.get("output_logs")) or ("errors-only" if ui == "agent" else "full"),
        _heartbeat(),
        verbose or _is_set("FAIRTRIAL_VERBOSE"),
    )


def _heartbeat() -> float:
    text = os.environ.get("FAIRTRIAL_HEARTBEAT") or "30"
    try:
        seconds = float(text)
    except ValueError:
        seconds = -1
    if not 0 <= seconds < math.inf:
        raise UsageError(f"FAIRTRIAL_HEARTBEAT must be a number of seconds, or 0 for none, not {text!r}.")
    return seconds
