"""Signals outside a run's attempts: while a project loads, or a command reads or cleans."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fairtrial.core.signals import quit_at_once, stop_signals


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """Each stop signal raises KeyboardInterrupt with its name, so that the command unwinds and cleans up."""
    received: list[signal.Signals] = []
    usual_hook = sys.unraisablehook

    def interrupt(number: int, frame: object) -> None:
        # A terminal that closes can send several, and none of them is a wish to cut the cleanup short.
        if received and number == signal.SIGHUP:
            return
        received.append(signal.Signals(number))
        raise KeyboardInterrupt(received[0].name)

    def on_unraisable(event: "sys.UnraisableHookArgs") -> None:
        # Raised in a finaliser, of which imports run many, Python would print it and carry on.
        if received and event.exc_type is KeyboardInterrupt:
            quit_at_once(received[0])
        usual_hook(event)

    sys.unraisablehook = on_unraisable
    for number in stop_signals():
        signal.signal(number, interrupt)
    try:
        yield
    except Exception:
        # A module that is interrupted as it loads may raise an error of its own instead.
        if received:
            raise KeyboardInterrupt(received[0].name) from None
        raise
    finally:
        for number in stop_signals():
            # A run leaves its own handlers in place.
            if signal.getsignal(number) is interrupt:
                signal.signal(number, quit_at_once)
