"""Measures `mendloop scan` beside drain3 and grep, and prints Markdown tables.

Needs Python 3.11, GNU time, and `pip install drain3==0.9.11`. Exits 1 if a target is missed.
"""

import argparse
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import accuracy
import speed
from tools import Mendloop


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of mendloop")
    parser.add_argument("data", type=Path, help="holds logs/, outputs/, loghub*/ and redaction.jsonl")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    arguments = parser.parse_args()
    mendloop, data = Mendloop(arguments.binary.resolve()), arguments.data.resolve()
    rows = []
    # Outside any project, so that no mendloop.toml adds rules.
    with TemporaryDirectory() as folder, chdir(folder):
        scratch = Path(folder)
        if arguments.only != "speed":
            rows += accuracy.failure_logs(mendloop, data)
            rows += accuracy.outputs(mendloop, data)
            for systems in sorted(data.glob("loghub*")):
                rows += accuracy.loghub(mendloop, systems)
            rows += accuracy.redaction(mendloop, data, scratch)
        if arguments.only != "accuracy":
            rows += speed.beside_drain(mendloop, data, scratch)
            rows += speed.beside_grep(mendloop, scratch)
            rows += speed.scale(mendloop, scratch)
    print("| On | Target | Measured | Beside it | Met |\n|---|---|---|---|---|")
    for row in rows:
        met = "yes" if row.met else "**no**"
        print(f"| {row.name} | {row.target} | {row.result} | {row.beside} | {met} |")
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
