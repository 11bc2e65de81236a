"""Runs the programs that are compared: mendloop, drain3 and grep."""

import json
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile


@dataclass(frozen=True)
class Row:
    """One line of the results."""

    name: str
    target: str
    result: str
    beside: str
    met: bool


@dataclass(frozen=True)
class Group:
    fingerprint: str
    count: int
    title: str
    sample: str
    lines: list[int]


@dataclass(frozen=True)
class Scan:
    failures: int
    groups: list[Group]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


@dataclass(frozen=True)
class Mendloop:
    binary: Path

    def command(self, log: Path, *flags: str) -> list[str]:
        return [str(self.binary), "scan", "--json", *flags, str(log)]

    def scan(self, log: Path, *flags: str) -> Scan:
        done = subprocess.run(self.command(log, *flags), capture_output=True, check=True)
        found = json.loads(done.stdout)
        groups = [
            Group(g["fingerprint"], g["count"], g["title"], g["sample"], g.get("lines") or [])
            for g in found["groups"]
        ]
        return Scan(found["failures"], groups)


def cost(command: Sequence[str]) -> Cost:
    """The CPU time (user and system) and the peak memory of one run.

    GNU time starts the command, since a child of Python would inherit Python's own peak.
    The output goes to a file, since grep stops at its first match when that is /dev/null.
    """
    with NamedTemporaryFile("r") as figures, TemporaryFile() as output:
        timed = ["time", "--format=%U %S %M", f"--output={figures.name}", *command]
        subprocess.run(timed, stdout=output, check=True)
        user, system, kibibytes = map(float, figures.read().split())
    return Cost(user + system, kibibytes / 1024)


def side_by_side(rounds: int, *commands: Sequence[str]) -> list[Cost]:
    """Each command's least time and highest peak. They take turns, so other load hits them alike."""
    runs = [[cost(command) for command in commands] for _ in range(rounds)]
    return [
        Cost(min(run.seconds for run in own), max(run.mebibytes for run in own))
        for own in zip(*runs, strict=True)
    ]


def drain_groups(messages: Sequence[str]) -> list[int]:
    return run_drain(messages)[0]


def run_drain(messages: Sequence[str]) -> tuple[list[int], float]:
    """Each message's cluster, and the CPU time of the loop alone."""
    config = import_module("drain3.template_miner_config").TemplateMinerConfig()
    config.load(str(Path(__file__).with_name("drain3.ini")))
    miner = import_module("drain3").TemplateMiner(config=config)
    start = time.process_time()
    clusters = [miner.add_log_message(message)["cluster_id"] for message in messages]
    return clusters, time.process_time() - start
