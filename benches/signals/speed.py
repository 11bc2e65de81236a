"""Measures time and memory."""

from pathlib import Path
from statistics import mean

import workloads
from accuracy import labelled
from tools import Mendloop, Row, cost, run_drain, side_by_side

REPEATS = 50


def beside_drain(mendloop: Mendloop, data: Path, scratch: Path) -> list[Row]:
    """mendloop reads the messages many times over, or the clock would be too coarse for it."""
    systems = [labelled(path)[0] for path in sorted((data / "loghub").glob("*.jsonl"))]
    lines = sum(map(len, systems))
    log = scratch / "messages.log"
    log.write_text("".join(f"{message}\n" for system in systems for message in system) * REPEATS)
    theirs = ours = 0.0
    for _ in range(5):
        theirs = max(theirs, lines / sum(run_drain(system)[1] for system in systems))
        ours = max(ours, lines * REPEATS / cost(mendloop.command(log, "--all")).seconds)
    result = f"{ours:,.0f} lines/s: {ours / theirs:.1f} times"
    beside = f"drain3: {theirs:,.0f} lines/s"
    return [Row("Speed, `--all`", "≥ 10 times drain3", result, beside, ours >= 10 * theirs)]


def beside_grep(mendloop: Mendloop, scratch: Path) -> list[Row]:
    rows = []
    for name, form in workloads.FORMATS.items():
        block = workloads.records(form, 100_000, every=100, bugs=20)
        log = workloads.write(scratch / "mixed.log", block, 200 * 10**6)
        grep = ["grep", "-ci", "error", str(log)]
        theirs, ours = (run.seconds for run in side_by_side(5, grep, mendloop.command(log)))
        result = f"{ours:.2f} s: {ours / theirs:.1f} times"
        case = f"1% failures, 200 MB of {name}"
        beside = f"grep: {theirs:.2f} s"
        rows.append(Row(case, "≤ 10 times grep", result, beside, ours <= 10 * theirs))
    return rows


def growth(mendloop: Mendloop, name: str, tenth: Path, whole: Path, limit: int) -> Row:
    """The tenth runs ten times a round, since one short run can be lucky in a busy machine."""
    small, large = [], []
    for _ in range(3):
        small.append(mean(cost(mendloop.command(tenth)).seconds for _ in range(10)))
        large.append(cost(mendloop.command(whole)))
    seconds, mebibytes = min(run.seconds for run in large), max(run.mebibytes for run in large)
    ratio = seconds / min(small)
    return Row(
        name,
        f"< {limit} MiB, ≤ 12 times a tenth's time",
        f"{mebibytes:.0f} MiB, {seconds:.2f} s: {ratio:.1f} times",
        f"a tenth: {min(small):.2f} s",
        mebibytes < limit and ratio <= 12,
    )


def scale(mendloop: Mendloop, scratch: Path) -> list[Row]:
    tenth, whole = scratch / "tenth.log", scratch / "whole.log"
    block = workloads.records(workloads.text, 10_000, every=100, bugs=20)
    workloads.write(tenth, block, 10**8)
    workloads.write(whole, block, 10**9)
    rows = [growth(mendloop, "A 1 GB log", tenth, whole, 100)]
    for log, bugs in ((tenth, 10_000), (whole, 100_000)):
        log.write_text(workloads.records(workloads.text, bugs, every=1, bugs=bugs))
        if len(mendloop.scan(log).groups) != bugs:
            raise SystemExit(f"{bugs} distinct failures did not give as many groups")
    return [*rows, growth(mendloop, "100,000 distinct failures", tenth, whole, 300)]
