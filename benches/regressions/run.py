"""Runs `mendloop fix` on real regressions, and compares it with `git bisect`.

    python3 benches/regressions/run.py target/debug/mendloop --clones DIR benches/regressions/cases/*

Each case is a folder with a `case.json`, and a reproduction that is left uncommitted: `repro.*`,
or the `tests` as upstream's fix has them. docs/benchmarks.md has the figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# For a case that gives no command of its own.
COMMANDS = {".py": "PYTHONPATH=src:. python repro.py", ".js": "node repro.js"}


def git(folder: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", *arguments], cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def lay_out(folder: Path, case: dict[str, Any], clone: Path, project: Path) -> str:
    """Makes the project as its maintainer had it, with no later history, and gives the command."""
    git(project, "init", "--quiet", "--initial-branch=main")
    git(project, "fetch", "--quiet", "--no-tags", str(clone), case["broken"])
    git(project, "reset", "--quiet", "--hard", case["broken"])
    for path in case.get("tests", []):
        (project / path).write_bytes(git(clone, "show", f"{case['fix']}:{path}"))
    command: str = case.get("command", "")
    for script in folder.glob("repro.*"):
        if "append_to" in case:
            with (project / case["append_to"]).open("a") as file:
                file.write(script.read_text())
        else:
            shutil.copy(script, project)
        command = command or COMMANDS[script.suffix]
    subprocess.run(case.get("install", "true"), shell=True, cwd=project, check=True, capture_output=True)
    return command


def attempt(mendloop: Path, folder: Path, clones: Path) -> tuple[bool, int, int]:
    """Whether the right commit was named, mendloop's runs of the command, and git's."""
    case = json.loads((folder / "case.json").read_text())
    with tempfile.TemporaryDirectory() as temporary:
        project = Path(temporary).resolve() / "project"
        project.mkdir()
        command = lay_out(folder, case, clones / case["repo"].replace("/", "+") / "repo", project)
        environment = {**os.environ, "XDG_STATE_HOME": str(project.with_name("state"))}
        began = time.monotonic()
        ran = subprocess.run(
            [mendloop, "--json", "fix", "--", command],
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    run = json.loads(ran.stdout or "{}")
    outputs = {step["name"]: step.get("output") or {} for step in run.get("steps", [])}
    evidence = outputs.get("evidence", {})
    bisection = evidence.get("bisection") or {}
    culprit = (bisection.get("culprit") or {}).get("commit")
    # The first run is the one in the user's folder.
    runs = 1 + evidence.get("runs", 0) + bisection.get("tried", 0)
    is_right = bool(bisection) and culprit == case["culprit"]
    print(
        f"{'right' if is_right else 'WRONG'}  {folder.name}  {runs} runs (git: {case['git_bisect_runs']})",
        f"{time.monotonic() - began:.0f} s  {culprit}  risk: {outputs.get('proposal', {}).get('risk')}",
        bisection.get("finding") or run.get("unmet") or ran.stderr[-500:],
        flush=True,
    )
    return is_right, runs if case["git_bisect_runs"] else 0, case["git_bisect_runs"] or 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mendloop", type=Path, help="the binary to measure")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--clones", type=Path, required=True, help="holds each project as OWNER+NAME/repo")
    arguments = parser.parse_args()
    results = [attempt(arguments.mendloop.resolve(), case, arguments.clones) for case in arguments.cases]
    right, ours, git_s = (sum(column) for column in zip(*results))
    print(f"{right} of {len(results)} right, in {ours} runs against git bisect's {git_s}")
    return int(right < len(results))


if __name__ == "__main__":
    sys.exit(main())
