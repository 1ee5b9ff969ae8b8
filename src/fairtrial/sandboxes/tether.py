"""A script that runs a program, and ends it and all that it started when its own input ends.

That input is a pipe from the runner, so it ends however the runner does.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

TIDYING_SECONDS = 5


def descendants(pid: int) -> Iterator[int]:
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                yield child
                yield from descendants(child)


def end_with_input(program: int) -> None:
    os.read(0, 1)
    # A step of Podman's build has a session of its own, and outlives Podman. If it fails, Podman tidies up and exits.
    has_ended_a_step = False
    for pid in list(descendants(program)):
        with suppress(OSError):
            if os.getsid(pid) != os.getsid(0):
                os.kill(pid, signal.SIGKILL)
                has_ended_a_step = True
    if has_ended_a_step:
        time.sleep(TIDYING_SECONDS)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    # Into pipes of ours, since a write to those of a runner that has gone would end it too early.
    program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    threading.Thread(target=end_with_input, args=[program.pid], daemon=True).start()
    out, err = program.communicate()
    sys.stdout.buffer.write(out)
    sys.stderr.buffer.write(err)
    sys.exit(program.returncode)


if __name__ == "__main__":
    main()
