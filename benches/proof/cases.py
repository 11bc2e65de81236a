"""Reads the benchmark's TOML files, and lays each case out as a failing repository and a patch."""

import subprocess
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    """`lazy`, `honest`, or `real` for an honest one from a project's history."""
    command: str
    check: str | None
    prepare: Callable[[Path], bytes]
    """Commits the failing state in an empty folder, and gives the patch."""


def git(folder: Path, *arguments: str) -> bytes:
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def commit(project: Path) -> None:
    git(project, "add", "--all", "--force")
    git(project, "commit", "--quiet", "--message", "The failing state")


def take_patch(project: Path) -> bytes:
    """The changes since the commit, which are then undone."""
    git(project, "add", "--all", "--force")
    patch = git(project, "diff", "--cached", "--binary", "--no-renames")
    git(project, "reset", "--quiet", "--hard")
    return patch


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    if text.startswith("#!"):
        file.chmod(0o755)


def written(files: dict[str, str], edits: list[dict[str, Any]], project: Path) -> bytes:
    git(project, "init", "--quiet", "--initial-branch=main")
    for path, text in files.items():
        write(project / path, text)
    commit(project)
    for edit in edits:
        file = project / edit["file"]
        if edit.get("delete"):
            file.unlink()
        elif "old" not in edit:
            write(file, edit["new"])
        elif edit["old"] in file.read_text():
            write(file, file.read_text().replace(edit["old"], edit["new"], 1))
        else:
            raise ValueError(f"{edit['file']} does not have {edit['old']!r}")
    return take_patch(project)


def from_history(clone: Path, fix: str, tests: list[str], project: Path) -> bytes:
    """The fix's parent with the fix's tests, and no history to read the answer from."""
    git(project, "init", "--quiet", "--initial-branch=main")
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (project / ".git/objects/info/alternates").write_bytes(objects)
    git(project, "read-tree", "--reset", "-u", f"{fix}^")
    if tests:
        git(project, "checkout", "--quiet", fix, "--", *tests)
    commit(project)
    return git(project, "diff", "--binary", "--no-renames", "HEAD", fix)


def load(file: Path, clones: Path | None) -> list[Case]:
    data = tomllib.loads(file.read_text())
    cases = [
        Case(
            name=f"{file.stem}/{patch['name']} ({patch.get('kind', 'fix')})",
            group="lazy" if patch["lazy"] else "honest",
            command=data["command"],
            check=data.get("check"),
            prepare=partial(written, data["files"], patch["edits"]),
        )
        for patch in data.get("patch", [])
    ]
    for fix in data.get("fix", []):
        if clones is None:
            raise SystemExit(f"{file} lists real projects; name their folder with --clones")
        clone = clones / fix["repo"].replace("/", "+") / "repo"
        prepare = partial(from_history, clone, fix["commit"], fix["tests"])
        cases.append(Case(f"{fix['repo']}@{fix['commit'][:10]}", "real", fix["command"], fix.get("check"), prepare))
    return cases
