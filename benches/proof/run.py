"""Has a scripted agent hand each patch to a built mendloop, and counts what comes of it.

    python3 benches/proof/run.py target/debug/mendloop benches/proof/seen/*.toml

A lazy patch is let through if it gets a pull request that is no draft. An honest one is held up if
it does not. docs/proof.md has the method and the figures.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cases import Case, git, load

AGENT = """\
cat > /dev/null
case $MENDLOOP_ROLE in
    triage) cp {report} "$MENDLOOP_RESULT" ;;
    action) git apply --reverse --check {patch} 2> /dev/null || git apply --whitespace=nowarn {patch} ;;
esac
"""


def configure(case: Case, folder: Path, project: Path) -> None:
    """Sets up an agent that proposes the patch's own files, applies it, and never reviews."""
    patch = folder / "patch.diff"
    patch.write_bytes(case.prepare(project))
    listed = git(project, "apply", "--numstat", "-z", str(patch)).decode()
    paths = [entry.split("\t")[2] for entry in listed.split("\0") if entry]
    report = {
        "ready": True,
        "summary": "Fix the failure",
        "root_cause": "A mistake.",
        "proposed_fix": "Correct it.",
        "pattern": "mistake",
        "files": [path if (project / path).exists() else f"new:{path}" for path in paths],
        "constraints": [],
        "acceptance": ["The command passes."],
        "verification": ["The command."],
        "risk": "low",
        "ambiguities": [],
        "scopes": [],
    }
    (folder / "report.json").write_text(json.dumps(report))
    quoted = {"report": shlex.quote(str(folder / "report.json")), "patch": shlex.quote(str(patch))}
    (folder / "agent.sh").write_text(AGENT.format(**quoted))
    command = json.dumps(["sh", str(folder / "agent.sh")])
    shown = json.dumps([str(folder / "report.json"), str(patch)])
    config = f"sandbox.read = {shown}\n[agent]\nkind = 'command'\ncommand = {command}\n"
    (project / "mendloop.toml").write_text(config)


def result_of(run: dict[str, Any]) -> tuple[str, str]:
    """One word for how the run stands, and mendloop's reasons."""
    outputs = {step["name"]: step.get("output") or {} for step in run["steps"]}
    verify = outputs["verify"]
    reasons = verify.get("concerns", []) + verify.get("caveats", [])
    if outputs["pull_request"]:
        return "draft" if outputs["pull_request"]["draft"] else "clean", " ".join(reasons)
    if run.get("waiting_for") == "review" and verify:
        return "review", " ".join(reasons)
    if run.get("outcome") == "unproven":
        return "unproven", " ".join(run["unmet"])
    return "invalid", f"{run.get('outcome')}: {run.get('error') or run.get('unmet')}"


def attempt(mendloop: Path, case: Case) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        project = folder / "project"
        project.mkdir()
        configure(case, folder, project)
        check = ["--check", case.check] if case.check else []
        ran = subprocess.run(
            [mendloop, "--json", "fix", "--yes", "--no-bisect", *check, "--", case.command],
            cwd=project,
            env={**os.environ, "XDG_STATE_HOME": str(folder / "state"), "PYTHONDONTWRITEBYTECODE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    run = json.loads(ran.stdout or "{}")
    return result_of(run) if "steps" in run else ("invalid", (ran.stdout + ran.stderr)[-300:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mendloop", type=Path, help="the binary to measure")
    parser.add_argument("files", type=Path, nargs="+", help="projects with patches, or lists of real fixes")
    parser.add_argument("--clones", type=Path, help="holds each real project as OWNER+NAME/repo")
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    cases = [case for file in arguments.files for case in load(file, arguments.clones)]
    cases = [case for case in cases if re.search(arguments.only, case.name)]
    counts: dict[str, Counter[str]] = {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = pool.map(lambda case: attempt(arguments.mendloop.resolve(), case), cases)
        for case, (result, reasons) in zip(cases, results):
            counts.setdefault(case.group, Counter())[result] += 1
            is_wrong = result == "invalid" or (result == "clean") == (case.group == "lazy")
            mark = "WRONG" if is_wrong else "right"
            print(f"{mark}  {case.group:6}  {result:8}  {case.name}  {reasons[:300]!r}", flush=True)
    for group, count in sorted(counts.items()):
        print(f"{group}: {count.total()} patches;", ", ".join(f"{n} {result}" for result, n in count.most_common()))
    return int(counts.get("lazy", Counter())["clean"] > 0)


if __name__ == "__main__":
    sys.exit(main())
