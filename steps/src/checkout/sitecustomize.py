"""Makes an editable install import from mendloop's checkout, not from the user's.

mendloop copies the virtual environments that it can find. This covers every other
interpreter, such as conda's, pyenv's, or one that Poetry chooses.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys


def _within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _moved(path: str) -> str:
    project = os.environ["MENDLOOP_PROJECT"]
    real = os.path.realpath(path)
    prefix = os.path.realpath(sys.prefix)
    # An interpreter that lives inside the project keeps its own libraries.
    if not _within(real, project) or (_within(prefix, project) and _within(real, prefix)):
        return path
    return os.environ["MENDLOOP_CHECKOUT"] + real[len(project) :]


def _redirect() -> None:
    sys.path[:] = [_moved(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping: dict[str, str] = getattr(module, "MAPPING", {})
            mapping.update({package: _moved(path) for package, path in mapping.items()})
            namespaces: dict[str, list[str]] = getattr(module, "NAMESPACES", {})
            for paths in namespaces.values():
                paths[:] = [_moved(path) for path in paths]


def _run_the_hidden_sitecustomize() -> None:
    others = [
        entry
        for entry in sys.path
        if not os.path.exists(os.path.join(entry, ".mendloop-hook"))
    ]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "MENDLOOP_PROJECT" in os.environ and "MENDLOOP_CHECKOUT" in os.environ:
    _redirect()
_run_the_hidden_sitecustomize()
