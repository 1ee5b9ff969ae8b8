"""The one process that fairtrial runs inside a sandbox. It serves commands, files and the tunnel.

It may start once per attempt, so it imports only built-in modules.
A function named `do_VERB` in any of these files answers the request VERB, on a thread of its own.
"""

MODULES = (
    "wire",
    "libc",
    "seccomp",
    "users",
    "limits",
    "processes",
    "inotify",
    "guard",
    "activity",
    "pausing",
    "servers",
    "residents",
    "forking",
    "files",
    "furnishing",
    "outside",
    "renames",
    "terminal",
    "nearby",
    "tunnel",
    "main",
)
"""In the order in which they are loaded. Each imports only earlier ones."""
