"""The coding agents that run as a command-line program inside the sandbox."""
