"""Changes the current folder at random. It runs in a sandbox and on the host, and the same seed does the same."""

import os
import random
import shutil
import sys

NAMES = [
    "a",
    "b.py",
    "c d.txt",
    "é",
    'q"uote',
    "tab\there",
    "new\nline",
    "back\\slash",
    "-dash",
    "[x]*",
    ".dot",
    "\udcff",
]
LINES = [b"\n", b"}\n", b"same\n", b"crlf\r\n", b"lone\rreturn\n", b"-- dashes\n", b"++ plus\n", "ü\u2028\n".encode()]


def text(rng):
    lines = [rng.choice([*LINES, b"line %d\n" % rng.randrange(50)]) for _ in range(rng.choice([0, 1, 5, 60, 900]))]
    return b"".join(lines) + rng.choice([b"", b"", b"no end"])


def edited(rng, content):
    lines = content.split(b"\n")
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 3)] = text(rng).split(b"\n")[: rng.randint(0, 3)]
    return b"\n".join(lines)


def existing():
    found = []
    for top, folders, files in os.walk("."):
        folders[:] = [name for name in folders if name != "padding"]
        found += [os.path.join(top, name) for name in folders + files]
    return sorted(found)


def is_folder(path):
    return os.path.isdir(path) and not os.path.islink(path)


def remove(path):
    if is_folder(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def write(path, content):
    with open(path, "wb") as file:
        file.write(content)


def change_one(rng):
    paths = existing()
    files = [path for path in paths if os.path.isfile(path) and not os.path.islink(path)]
    place = os.path.join(rng.choice([".", *filter(is_folder, paths)]), rng.choice(NAMES))
    action = rng.choice(["add", "add", "add", "folder", "folder", "link", "binary", "remove", "move"] + ["edit"] * 5)
    if action == "edit" and files:
        path, how = rng.choice(files), rng.choice(["lines", "lines", "lines", "mode", "again", "same size"])
        with open(path, "rb") as file:
            content = file.read()
        if how == "mode":
            os.chmod(path, rng.choice([0o644, 0o755, 0o600]))
        elif how == "same size":
            before = os.stat(path)
            write(path, content.replace(b"a", b"o"))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        else:
            write(path, edited(rng, content) if how == "lines" and b"\0" not in content else content)
    elif action == "remove" and paths:
        remove(rng.choice(paths))
    elif action == "move" and paths:
        source = rng.choice(paths)
        if not os.path.lexists(place) and not place.startswith(f"{source}/"):
            shutil.move(source, place)
    else:
        remove(place)
        if action == "folder":
            os.mkdir(place)
        elif action == "link":
            os.symlink(rng.choice(["a", "b.py", "nowhere", "."]), place)
        else:
            write(place, b"\0binary %d" % rng.randrange(9) if action == "binary" else text(rng))


if __name__ == "__main__":
    generator = random.Random(sys.argv[1])
    for _ in range(int(sys.argv[2])):
        change_one(generator)
