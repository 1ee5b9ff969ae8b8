"""`view`: serves the project's runs until it is stopped."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fairtrial.core.errors import UsageError
from fairtrial.records.record import find_run, run_ids
from fairtrial.reporting.terminal import Terminal
from fairtrial.viewer.server import Server


def view(terminal: Terminal, root: Path, name: str | None, port: int, opens_browser: bool) -> int:
    place = "runs"
    if name is not None or run_ids(root):
        place = f"run?run={quote(find_run(root, name or 'latest').name)}"
    try:
        server = Server(root, port)
    except OSError as error:
        raise UsageError(f"Port {port} cannot be used: {error.strerror}. Name another with --port.") from None
    with server, suppress(KeyboardInterrupt):
        address = f"{server.address}#/{place}"
        terminal.raw(f"{address}\n", terminal.out)
        terminal.write(["The viewer is at that address until you press Ctrl-C."], "stderr")
        if opens_browser:
            # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    return 0
