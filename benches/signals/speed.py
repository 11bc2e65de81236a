"""Measures time and memory."""

from pathlib import Path

import workloads
from accuracy import labelled
from tools import Mendloop, Row, cost, run_drain

REPEATS = 50


def beside_drain(mendloop: Mendloop, data: Path, scratch: Path) -> list[Row]:
    """mendloop reads the messages many times over, or the clock would be too coarse for it."""
    systems = [labelled(path)[0] for path in sorted((data / "loghub").glob("*.jsonl"))]
    lines = sum(map(len, systems))
    theirs = lines / sum(min(run_drain(system)[1] for _ in range(5)) for system in systems)
    log = scratch / "messages.log"
    log.write_text("".join(f"{message}\n" for system in systems for message in system) * REPEATS)
    ours = lines * REPEATS / cost(mendloop.command(log, "--all"), 5).seconds
    result = f"{ours:,.0f} lines/s: {ours / theirs:.1f} times"
    beside = f"drain3: {theirs:,.0f} lines/s"
    return [Row("Speed, `--all`", "≥ 10 times drain3", result, beside, ours >= 10 * theirs)]


def beside_grep(mendloop: Mendloop, scratch: Path) -> list[Row]:
    rows = []
    for name, form in workloads.FORMATS.items():
        block = workloads.records(form, 100_000, every=100, bugs=20)
        log = workloads.write(scratch / "mixed.log", block, 200 * 10**6)
        theirs = cost(["grep", "-ci", "error", str(log)], 5).seconds
        ours = cost(mendloop.command(log), 5).seconds
        result = f"{ours:.2f} s: {ours / theirs:.1f} times"
        case = f"1% failures, 200 MB of {name}"
        rows.append(Row(case, "≤ 10 times grep", result, f"grep: {theirs:.2f} s", ours <= 10 * theirs))
    return rows


def growth(mendloop: Mendloop, name: str, tenth: Path, whole: Path, limit: int) -> Row:
    small, large = cost(mendloop.command(tenth), 3), cost(mendloop.command(whole), 3)
    ratio = large.seconds / small.seconds
    return Row(
        name,
        f"< {limit} MiB, ≤ 12 times a tenth's time",
        f"{large.mebibytes:.0f} MiB, {large.seconds:.2f} s: {ratio:.1f} times",
        f"a tenth: {small.seconds:.2f} s",
        large.mebibytes < limit and ratio <= 12,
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
