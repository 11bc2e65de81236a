"""Compares mendloop's groups, and its redaction, with known answers."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from tools import Mendloop, Row, drain_groups


@dataclass(frozen=True)
class Score:
    accuracy: float
    precision: float


def score(truth: Sequence[Hashable], found: Sequence[Hashable]) -> Score:
    """Loghub's grouping accuracy, and the share of pairs put together that belong together."""
    true_sizes, found_sizes = Counter(truth), Counter(found)
    both = Counter(zip(truth, found, strict=True))
    exact = sum(n for (t, f), n in both.items() if n == true_sizes[t] == found_sizes[f])
    right = sum(n * (n - 1) for n in both.values())
    paired = sum(n * (n - 1) for n in found_sizes.values())
    return Score(exact / len(truth), right / paired if paired else 1.0)


def labelled(path: Path) -> tuple[list[str], list[str]]:
    """The messages of one Loghub system, and their labels."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    return [row["message"] for row in rows], [row["group"] for row in rows]


def groups_by_line(mendloop: Mendloop, log: Path, lines: int) -> list[str]:
    """A line that starts no record is put in a group of its own."""
    groups = mendloop.scan(log, "--all", "--lines").groups
    found = {line: group.fingerprint for group in groups for line in group.lines}
    return [found.get(line, f"line {line}") for line in range(1, lines + 1)]


def failure_logs(mendloop: Mendloop, data: Path) -> list[Row]:
    logs = sorted((data / "logs").glob("*.log"))
    wrong = []
    for log in logs:
        expected = json.loads(log.with_suffix(".expect.json").read_text())
        scan = mendloop.scan(log)
        counts = [group.count for group in scan.groups]
        if (scan.failures, counts) != (expected["failures"], expected["groups"]):
            wrong.append(f"{log.name} gave {counts}")
    result = "; ".join([f"{len(logs) - len(wrong)} of {len(logs)} files exact", *wrong])
    return [Row("Failure logs", "every count and group exact", result, "", not wrong)]


def outputs(mendloop: Mendloop, data: Path) -> list[Row]:
    """A runner's console text may give twice the incidents, and have the telling text in a sample."""
    expectations = sorted((data / "outputs").glob("*/*.expect.json"))
    wrong = []
    for path in expectations:
        expected = json.loads(path.read_text())
        name = path.name.removesuffix(".expect.json")
        (output,) = set(path.parent.glob(f"{name}.*")) - {path}
        scan = mendloop.scan(output)
        if path.parent.name == "exact":
            told = "\n".join(group.title for group in scan.groups)
            fits = (len(scan.groups), scan.failures) == (expected["incidents"], expected["events"])
        else:
            told = "\n".join(group.title + group.sample for group in scan.groups)
            fits = 0 < len(scan.groups) <= 2 * expected["incidents"]
        if not fits or any(text not in told for text in expected["titles_contain"]):
            wrong.append(name)
    result = "; ".join([f"{len(expectations) - len(wrong)} of {len(expectations)} files", *wrong])
    return [Row("Exports, compilers and test runners", "as expected", result, "", not wrong)]


def loghub(mendloop: Mendloop, folder: Path) -> list[Row]:
    scores: dict[str, list[Score]] = {"ours": [], "drain3": []}
    print("| System | Raw lines | drain3 on messages |\n|---|---|---|")
    for labels in sorted(folder.glob("*.jsonl")):
        messages, truth = labelled(labels)
        raw = labels.with_name(f"{labels.stem}_2k.log")
        scores["ours"].append(score(truth, groups_by_line(mendloop, raw, len(truth))))
        scores["drain3"].append(score(truth, drain_groups(messages)))
        cells = [f"{s[-1].accuracy:.3f} / {s[-1].precision:.4f}" for s in scores.values()]
        print(f"| {labels.stem} | {' | '.join(cells)} |")
    print()
    means = {
        name: Score(mean(s.accuracy for s in each), mean(s.precision for s in each))
        for name, each in scores.items()
    }
    said = {name: f"{s.accuracy:.3f}, {s.precision:.4f}" for name, s in means.items()}
    met = means["ours"].accuracy >= 0.90 and means["ours"].precision >= 0.99
    target = "accuracy ≥ 0.90, pair precision ≥ 0.99"
    name = f"Raw lines of {folder.name}, `--all`"
    return [Row(name, target, said["ours"], f"drain3: {said['drain3']}", met)]


def redaction(mendloop: Mendloop, data: Path, scratch: Path) -> list[Row]:
    cases = [json.loads(line) for line in (data / "redaction.jsonl").read_text().splitlines()]
    leaked = lost = 0
    for case in cases:
        secret = case.get("secret") or "".join(case.get("parts", []))
        log = scratch / "redaction.jsonl"
        log.write_text(json.dumps({"reason": case["text"].replace("{secret}", secret)}) + "\n")
        (group,) = mendloop.scan(log).groups
        leaked += bool(secret) and secret in group.sample + group.title
        lost += case.get("keep", "") not in group.sample
    result = f"{leaked} survive and {lost} are lost, of {len(cases)} cases"
    return [Row("Redaction", "no secret survives, nothing is lost", result, "", leaked + lost == 0)]
