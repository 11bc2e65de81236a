"""Writes seeded logs of any size."""

import json
import random
from collections.abc import Callable
from pathlib import Path

Format = Callable[[str, str, str, str], str]

# None of them says "error", since grep is slower on a line that matches.
ORDINARY = [
    "GET /api/orders/{n} 200 {m}ms",
    "cache warmed with {n} entries in {m}ms",
    "user {n} signed in from 10.0.{m}.7",
    "import {n} finished: {m} rows",
]


def text(time: str, level: str, message: str, trace: str) -> str:
    return f"{time} {level} [worker-3] shop.orders: {message}\n{trace}"


def json_line(record: dict[str, str]) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def json_lines(time: str, level: str, message: str, trace: str) -> str:
    record = {"time": time, "level": level.lower(), "service": "shop", "msg": message}
    return json_line(record | ({"exception": trace} if trace else {}))


def logfmt(time: str, level: str, message: str, trace: str) -> str:
    error = f" exception={json.dumps(trace)}" if trace else ""
    return f'time={time} level={level.lower()} service=shop msg="{message}"{error}\n'


def in_docker(form: Format) -> Format:
    def wrapped(time: str, level: str, message: str, trace: str) -> str:
        lines = form(time, level, message, trace).splitlines(keepends=True)
        return "".join(json_line({"log": s, "stream": "stderr", "time": time}) for s in lines)

    return wrapped


FORMATS: dict[str, Format] = {
    "text": text,
    "JSON": json_lines,
    "logfmt": logfmt,
    "text in Docker's JSON": in_docker(text),
    "JSON in Docker's JSON": in_docker(json_lines),
}


def traceback(bug: int) -> str:
    """Each bug fails in a function of its own."""
    name = "".join("ghjklmnpqr"[int(digit)] for digit in str(bug))
    calls = ["serve", "dispatch", "authorize", "handle", "checkout", f"price_{name}"]
    frames = "".join(
        f'  File "/srv/shop/orders.py", line {40 + at}, in {call}\n    return step(order)\n'
        for at, call in enumerate(calls)
    )
    return f"Traceback (most recent call last):\n{frames}KeyError: 'price'\n"


def records(form: Format, count: int, every: int, bugs: int) -> str:
    """One record in `every` is a failure, and the failures take turns among `bugs` causes."""
    rng = random.Random(1)
    lines = []
    for at in range(count):
        time = f"2026-03-02T{at // 3600 % 24:02}:{at // 60 % 60:02}:{at % 60:02}.{at % 997:03}Z"
        if at % every == 0:
            trace = traceback(at // every % bugs)
            lines.append(form(time, "ERROR", f"order {rng.randrange(10**6)} failed", trace))
        else:
            message = rng.choice(ORDINARY).format(n=rng.randrange(10**6), m=rng.randrange(250))
            lines.append(form(time, "INFO", message, ""))
    return "".join(lines)


def write(path: Path, block: str, size: int) -> Path:
    """Repeats `block` until the file has at least `size` bytes."""
    with path.open("w") as file:
        for _ in range(-(-size // len(block))):
            file.write(block)
    return path
