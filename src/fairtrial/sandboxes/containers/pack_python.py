"""A script for any Python on Linux. It copies that Python with its C library, so that it runs in any image."""

import ctypes
import importlib
import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from typing import Any

# Each may need a library of its own.
MODULES = "_socket fcntl hashlib json pyexpat select sqlite3 ssl subprocess termios urllib.request zlib"
LOADED_LATER = ("libgcc_s.so.1", "libnss_files.so.2", "libnss_dns.so.2")
UNUSED = ("test", "site-packages", "dist-packages", "idlelib", "tkinter", "ensurepip", "config-*", "*.opt-?.pyc")


class Loaded(ctypes.Structure):
    _fields_ = [("address", ctypes.c_void_p), ("path", ctypes.c_char_p)]


def libraries() -> list[str]:
    """By the names under which they were asked for."""
    for module in MODULES.split():
        with suppress(ImportError):
            importlib.import_module(module)
    for name in LOADED_LATER:
        with suppress(OSError):
            ctypes.CDLL(name)
    paths = []

    def note(loaded: Any, *_: object) -> int:
        paths.append(os.fsdecode(loaded.contents.path or b""))
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(Loaded), ctypes.c_size_t, ctypes.c_void_p)
    ctypes.CDLL(None).dl_iterate_phdr(callback(note), None)
    return [path for path in paths if os.path.isfile(path) and "/lib-dynload/" not in os.path.normpath(path)]


def pack(dest: str) -> None:
    stdlib = sysconfig.get_path("stdlib")
    copy = f"{dest}/{sys.platlibdir}/{os.path.basename(stdlib)}"
    shutil.copytree(stdlib, copy, ignore=shutil.ignore_patterns(*UNUSED, "sitecustomize.*"))
    for folder in ("bin", "lib"):
        os.makedirs(f"{dest}/{folder}", exist_ok=True)
    shutil.copy2(sys.executable, f"{dest}/bin/python")
    for path in libraries():
        name = os.path.basename(path)
        shutil.copy2(path, f"{dest}/lib/{'loader' if name.startswith('ld-') else name}")


if __name__ == "__main__":
    pack(sys.argv[1])
