"""Makes an editable install import from mendloop's checkout, not from the user's.

mendloop copies the virtual environments that it can find. This covers every other
interpreter, such as conda's, pyenv's, or one that Poetry chooses. It also finds an installed
package on an old commit that has it in another folder, as before a move to `src/`.
"""

from __future__ import annotations

import glob
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator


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


def _listed() -> list[str]:
    """The checkout's folders that `.pth` files name."""
    folders = []
    for site in (entry for entry in sys.path if entry.endswith("-packages")):
        for listing in glob.glob(os.path.join(glob.escape(site), "*.pth")):
            with open(listing, errors="replace") as lines:
                folders += [_moved(line.strip()) for line in lines if os.path.isabs(line)]
    return [it for it in folders if _within(it, os.environ["MENDLOOP_CHECKOUT"])]


def _redirect() -> None:
    sys.path[:] = [_moved(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    # Python leaves out a listed folder that does not exist, as the project does not in the sandbox.
    sys.path += [it for it in _listed() if it not in sys.path and os.path.isdir(it)]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping: dict[str, str] = getattr(module, "MAPPING", {})
            mapping.update({package: _moved(path) for package, path in mapping.items()})
            namespaces: dict[str, list[str]] = getattr(module, "NAMESPACES", {})
            for paths in namespaces.values():
                paths[:] = [_moved(path) for path in paths]


def _installed(modules: set[str], checkout: str) -> Iterator[str]:
    """Where editable installs expect each of their packages and modules, from the root."""
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for path in getattr(module, "MAPPING", {}).values():
                if _within(path, checkout):
                    yield os.path.relpath(path, checkout)
    folders = {os.path.relpath(folder, checkout) for folder in _listed()}
    yield from (it for it in modules if (os.path.dirname(it) or ".") in folders)


def _has(folder: str, name: str) -> bool:
    path = os.path.join(folder, name)
    return os.path.isfile(os.path.join(path, "__init__.py")) or os.path.isfile(path + ".py")


class _MovedPackages:
    """Imports the packages that this commit has elsewhere than the user's own folder does."""

    def __init__(self, modules: set[str], checkout: str) -> None:
        paths = (it[:-3] if it.endswith(".py") else it for it in _installed(modules, checkout))
        moved = (it for it in paths if it in modules and not _has(checkout, it))
        self.names = {os.path.basename(path) for path in moved}
        self.top = glob.escape(checkout)

    def find_spec(
        self, name: str, *_: object, **__: object
    ) -> importlib.machinery.ModuleSpec | None:
        for depth in ("", "*", "*/*") if name in self.names else ():
            folders = glob.glob(os.path.join(self.top, depth, ""))
            found = [it for it in folders if _has(it, name) and not _has(it, "__init__")]
            if len(found) == 1:
                return importlib.machinery.PathFinder.find_spec(name, found)
        return None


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
    # On the commit that is repaired or proven, the install must work as the user has it.
    _mark = os.path.join(os.path.dirname(__file__), "follow-moves")
    if os.path.exists(_mark):
        with open(_mark, errors="replace") as _lines:
            _modules = set(_lines.read().splitlines())
        sys.meta_path.insert(0, _MovedPackages(_modules, os.environ["MENDLOOP_CHECKOUT"]))
_run_the_hidden_sitecustomize()
