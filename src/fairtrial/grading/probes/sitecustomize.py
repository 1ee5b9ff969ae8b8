"""Starts the probe in a Python that has this folder on its PYTHONPATH, then the file that this one hides."""

import os
import sys
from importlib.machinery import PathFinder

__import__("fairtrial_python")

_here = os.path.dirname(__file__)
_hidden = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != _here])
if _hidden and _hidden.loader:
    from importlib.util import module_from_spec

    sys.modules["sitecustomize"] = module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
