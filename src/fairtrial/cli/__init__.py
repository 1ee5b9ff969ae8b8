"""The command line. These modules only parse, and import the rest when a command runs."""

import sys


def main() -> None:
    # Before any other import, since Python's answer to Ctrl-C is a traceback and click's is exit 1.
    try:
        import signal

        from fairtrial.core.signals import quit_at_once, stop_signals

        for number in stop_signals():
            signal.signal(number, quit_at_once)
    except KeyboardInterrupt:
        sys.exit(130)

    from fairtrial.core import collector

    collector.take_over()
    from fairtrial.cli.group import group
    from fairtrial.core.outlets import replace_standard_streams, report_lost_output

    replace_standard_streams()
    try:
        group()
    except SystemExit as ending:
        # For what click prints itself, such as --help and a completion script.
        if not ending.code and report_lost_output():
            sys.exit(3)
        raise
