"""The signals that cancel a command. Loaded before anything else, so it imports next to nothing."""

import os
import signal

EXIT_CODES = {"SIGHUP": 129, "SIGINT": 130, "SIGTERM": 143}


def stop_signals() -> list[signal.Signals]:
    """SIGHUP is left out when it is ignored, as under nohup."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGINT, signal.SIGTERM]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def quit_at_once(number: int, frame: object = None) -> None:
    """The handler for when there is nothing to clean up."""
    os._exit(EXIT_CODES[signal.Signals(number).name])
