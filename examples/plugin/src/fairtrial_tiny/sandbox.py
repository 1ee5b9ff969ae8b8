"""`--sandbox jail`: only the system's /usr, in namespaces of its own."""

import os
import shutil

from fairtrial.sandboxes import SandboxBackend, SandboxCommand, SandboxRequest

PYTHON = "/usr/bin/python3"
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/hosts")


class Jail(SandboxBackend):
    isolated = True

    def __init__(self, *, hostname: str = "jail") -> None:
        self._hostname = hostname

    def describe(self) -> dict[str, str]:
        return {"python": os.path.realpath(PYTHON)}

    def problem(self) -> str | None:
        if not (shutil.which("bwrap") and os.path.exists(PYTHON)):
            return "Install it with: sudo apt-get install bubblewrap python3"
        return None

    async def start(self, request: SandboxRequest) -> SandboxCommand:
        argv = ["bwrap", "--unshare-all", "--unshare-user", "--as-pid-1", "--new-session", "--cap-drop", "ALL"]
        argv += ["--uid", "1000", "--gid", "1000", "--hostname", self._hostname]
        argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        if request.network:
            argv += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
        for folder in SYSTEM:
            argv += ["--ro-bind-try", folder, folder]
        for hidden in request.hidden:
            if any(map(hidden.is_relative_to, SYSTEM)):
                argv += ["--tmpfs", str(hidden)]
        for source, inside in request.mounts.items():
            argv += ["--ro-bind", str(source), inside]
        argv += ["--bind", str(request.workspace), "/workspace", "--bind", str(request.home), "/home/agent"]
        argv += ["--remount-ro", "/", "--chdir", "/workspace", PYTHON, *request.python_arguments]
        return SandboxCommand(argv=argv, workspace="/workspace", home="/home/agent")
