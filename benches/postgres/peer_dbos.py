"""DBOS on the nine-step workload: `peer_dbos.py URL LANES SECONDS`. Prints one line of JSON."""

import json
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from dbos import DBOS

STEPS = 9


def add_one(n: int) -> int:
    return n + 1


def load(run: Callable[[], int], lanes: int, seconds: float) -> tuple[list[float], float]:
    """Each run's time, and the time of them all."""
    began = time.monotonic()

    def lane(_: int) -> list[float]:
        times: list[float] = []
        while not times or time.monotonic() - began < seconds:
            started = time.monotonic()
            assert run() == STEPS
            times.append(time.monotonic() - started)
        return times

    with ThreadPoolExecutor(lanes) as pool:
        times = [one for some in pool.map(lane, range(lanes)) for one in some]
    return times, time.monotonic() - began


def main() -> None:
    url, lanes, seconds = sys.argv[1:]
    DBOS(config={"name": "bench", "system_database_url": url, "enable_otlp": False, "log_level": "ERROR"})
    step: Callable[[int], int] = DBOS.step()(add_one)

    def chain() -> int:
        n = 0
        for _ in range(STEPS):
            n = step(n)
        return n

    workflow = DBOS.workflow()(chain)
    DBOS.launch()
    warm_up, _ = load(workflow, 1, 1)
    times, took = load(workflow, int(lanes), int(seconds))
    DBOS.destroy()
    steps, rate = (len(warm_up) + len(times)) * STEPS, len(times) * STEPS / took
    print(json.dumps({"steps": steps, "steps_per_s": rate, "p50_ms": statistics.median(times) * 1000}))


if __name__ == "__main__":
    main()
