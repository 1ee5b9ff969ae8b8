"""Runs inside the sandbox: starts one MCP server for an agent, and notes how its start went.

The agents pass different variables to their servers, so the server's own come from a file.
"""

import json
import os
import subprocess
import sys
import time


def main(settings_file: str) -> int:
    with open(settings_file) as file:
        settings = json.load(file)

    def note(text: str) -> None:
        with open(settings_file + ".start", "a") as notes:
            notes.write(text + "\n")

    began = time.monotonic()
    with open(settings_file + ".log", "w") as log:
        try:
            server = subprocess.Popen(
                settings["argv"], cwd=settings["cwd"], env=settings["env"], stdout=subprocess.PIPE, stderr=log
            )
        except OSError as error:
            log.write(str(error))
            note("failed")
            return 1
    assert server.stdout
    answered = False
    while chunk := os.read(server.stdout.fileno(), 1 << 16):
        if not answered:
            note(str(time.monotonic() - began))
            answered = True
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
    if server.wait() > 0 and not answered:
        note("failed")
    return server.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
