"""The one process that fairtrial runs inside a sandbox. It serves commands, files and the tunnel.

It runs on whatever Python 3.8+ the sandbox has, and may start once per attempt, so it imports only built-in
modules. A function named `do_VERB` in any of these files answers the request VERB, on a thread of its own.
"""

MODULES = (
    "wire",
    "libc",
    "seccomp",
    "limits",
    "processes",
    "inotify",
    "guard",
    "activity",
    "pausing",
    "forking",
    "files",
    "outside",
    "renames",
    "terminal",
    "tunnel",
    "main",
)
"""In the order in which they are loaded. Each imports only earlier ones."""
