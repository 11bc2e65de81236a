#!/usr/bin/env python3
"""Sets mendloop beside DBOS on one new PostgreSQL server, and prints the results as tables.

Needs Linux, and PostgreSQL's programs. DBOS is installed in a virtual environment of its own.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
DBOS = "dbos==3.9.0"
Result = dict[str, float]


def output(*argv: object, user: str | None = None, folder: Path = HERE) -> str:
    words = [str(word) for word in argv]
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, user=user, cwd=folder).stdout


class Server:
    """PostgreSQL as `initdb` leaves it, on loopback. Every commit is synced."""

    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs, self.folder = programs, folder
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.getuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{port}"
        self.run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self.run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def run(self, program: str, *arguments: str) -> None:
        output(self.programs / program, "-D", "data", *arguments, user=self.user, folder=self.folder)

    def sql(self, query: str) -> str:
        return output(self.programs / "psql", "-XqAt", "-c", query, self.url).strip()

    def used(self) -> tuple[float, float, float]:
        """Seconds of CPU in the server's ended processes, bytes of log, and the database's size."""
        time.sleep(0.5)
        pid = (self.folder / "data/postmaster.pid").read_text().split()[0]
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        log, size = self.sql("select pg_current_wal_lsn() - '0/0', pg_database_size('bench')").split("|")
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), float(log), float(size)

    def measure(self, program: list[object], *numbers: int) -> Result:
        """Runs a program on an empty database, and adds what a step cost the server."""
        self.sql("create database bench")
        self.sql("checkpoint")
        before = self.used()
        result: Result = json.loads(output(*program, f"{self.url}/bench", *numbers).splitlines()[-1])
        costs = zip(["cpu_s", "log_bytes", "stored_bytes"], before, self.used())
        self.sql("drop database bench")
        return result | {name: (new - old) / result["steps"] for name, old, new in costs}


def build() -> str:
    built = output("cargo", "bench", "--workspace", "--bench", "postgres", "--no-run", "--message-format=json")
    messages = map(json.loads, built.splitlines())
    return next(str(one["executable"]) for one in messages if one.get("target", {}).get("kind") == ["bench"])


def median(rounds: list[Result]) -> Result:
    return sorted(rounds, key=lambda result: result["steps_per_s"])[len(rounds) // 2]


def compare(server: Server, bench: object, python: Path, seconds: int, rounds: int) -> None:
    programs = {"DBOS": [python, "-B", HERE / "peer_dbos.py"], "mendloop": [bench, "steps"]}
    print("| Runs at once | Engine | Steps/s | Ratio | Median run | Server CPU a step | Log a step | Stored a step |")
    print("|---|---|---|---|---|---|---|---|")
    for lanes in (1, 64):
        taken = [{name: server.measure(argv, lanes, seconds) for name, argv in programs.items()} for _ in range(rounds)]
        results = {name: median([one[name] for one in taken]) for name in programs}
        for name, result in results.items():
            rate = result["steps_per_s"]
            print(
                f"| {lanes} | {name} | {rate:,.0f} | {rate / results['DBOS']['steps_per_s']:.2f} "
                f"| {result['p50_ms']:,.1f} ms | {result['cpu_s'] * 1e6:,.0f} µs "
                f"| {result['log_bytes']:,.0f} B | {result['stored_bytes']:,.0f} B |",
                flush=True,
            )


def scale(server: Server, bench: object, runs: int) -> None:
    print("\n| Workers | Steps/s | Ratio | Server CPU a step |\n|---|---|---|---|")
    results = {workers: server.measure([bench, "workers"], workers, runs) for workers in (1, 4)}
    for workers, result in results.items():
        rate = result["steps_per_s"]
        print(f"| {workers} | {rate:,.0f} | {rate / results[1]['steps_per_s']:.2f} | {result['cpu_s'] * 1e6:,.0f} µs |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, help="the folder of initdb (default: `pg_config --bindir`)")
    parser.add_argument("--bench", type=Path, help="the built benchmark (default: build it with cargo)")
    parser.add_argument("--venv", type=Path, help="where to install DBOS (default: a temporary folder)")
    parser.add_argument("--seconds", type=int, default=5, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is shown")
    parser.add_argument("--runs", type=int, default=1024, help="in the workers' queue")
    options = parser.parse_args()
    bench = options.bench.resolve() if options.bench else build()
    with tempfile.TemporaryDirectory() as scratch:
        venv = (options.venv or Path(scratch, "venv")).resolve()
        output(sys.executable, "-m", "venv", venv)
        output(venv / "bin/pip", "install", "--quiet", "--disable-pip-version-check", DBOS)
        server = Server(options.programs or Path(output("pg_config", "--bindir").strip()), Path(scratch))
        try:
            print(f"PostgreSQL {server.sql('show server_version')}, {DBOS}, {os.cpu_count()} cores\n")
            compare(server, bench, venv / "bin/python", options.seconds, options.rounds)
            scale(server, bench, options.runs)
        finally:
            server.run("pg_ctl", "stop", "-m", "immediate")


if __name__ == "__main__":
    main()
