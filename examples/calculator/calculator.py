"""A calculator for one operation: `python3 calculator.py 6 / 3`."""

import operator
import sys
from collections.abc import Callable

OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def calculate(left: float, sign: str, right: float) -> float:
    """Applies one operation. Raises ValueError for one that cannot be done."""
    if sign not in OPERATIONS:
        raise ValueError(f"unknown operation: {sign}")
    return OPERATIONS[sign](left, right)


def main(arguments: list[str]) -> int:
    if len(arguments) != 3:
        print("usage: calculator.py NUMBER SIGN NUMBER", file=sys.stderr)
        return 2
    left, sign, right = arguments
    try:
        print(f"{calculate(float(left), sign, float(right)):g}")
    except ValueError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
