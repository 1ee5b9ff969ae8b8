"""The folder that a Dockerfile is built with. It may be the project, so the answers are left out of it too."""

import glob
import os
import re
from pathlib import Path

from fairtrial.core import answers
from fairtrial.core.trees import Tree, digest, file_digest
from fairtrial.sandboxes.builds import copy_tree

_COPY = re.compile(r"(?im)^\s*(?:COPY|ADD)\s+(?!.*--from=)(.*)")


class BuildContext:
    def __init__(self, dockerfile: Path, folder: Path) -> None:
        self._folder = folder
        tree = Tree(self._folder)
        digests = [tree.digest(), file_digest(str(dockerfile))]
        # What the Dockerfile names arrives, as what an environment names does.
        self._named = [path for path in _sources(dockerfile, folder) if answers.is_within(path, tree.left_out)]
        self.copies = tree.copies()
        for path in self._named:
            tree = Tree(self._folder / path)
            digests.append(tree.digest())
            self.copies += tree.copies()
        self.digest = digest(dockerfile.name + "".join(digests))

    def stage(self, dest: Path) -> None:
        copy_tree(self._folder, dest)
        for path in self._named:
            copy_tree(self._folder / path, dest, path)


def _sources(dockerfile: Path, folder: Path) -> list[str]:
    """Those of its COPY and ADD lines, but for a pattern such as * that names nothing in particular."""
    sources = []
    for arguments in _COPY.findall(dockerfile.read_text(errors="replace").replace("\\\n", " ")):
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s\[\],"]+)', arguments)]
        for pattern in (os.path.normpath(word).lstrip("/") for word in words[:-1]):
            if not pattern.startswith(("--", "..")) and "*" not in pattern.split("/")[0]:
                sources += sorted(glob.glob(pattern, root_dir=folder))
    return sources
