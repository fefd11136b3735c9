"""Records what TensorFlow and PyTorch answer, as conformance cases. README.md has the format."""

import argparse
import json
from pathlib import Path

from recorder.case import record
from recorder.catalog import OPERATIONS
from recorder.draw import Draw
from recorder.oracles import use_one_thread


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write to")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=40, help="per operation, times its weight")
    parser.add_argument("--size", type=int, default=24, help="rough number of elements in an input")
    names = [operation.__name__ for operation in OPERATIONS]
    parser.add_argument("--ops", nargs="+", choices=names, default=names, metavar="OP")
    options = parser.parse_args()
    if options.seed < 0 or options.cases < 1 or options.size < 1:
        parser.error("--cases and --size must be positive, and --seed must not be negative")
    return options


def main() -> None:
    options = parse_options()
    use_one_thread()
    options.out.mkdir(parents=True, exist_ok=True)
    for number, (operation, weight) in enumerate(OPERATIONS.items()):
        name = operation.__name__
        if name not in options.ops:
            continue
        draw = Draw([options.seed, number], options.size)
        count, refused = max(1, round(options.cases * weight)), 0
        with (options.out / f"{name}.jsonl").open("w", newline="\n") as file:
            for n in range(count):
                case = {"id": f"{name}/{n}"} | record(operation, draw)
                refused += case["expect"] == "error"
                print(json.dumps(case, separators=(",", ":"), allow_nan=False), file=file)
        print(f"{name}: {count} cases, {refused} refused")


if __name__ == "__main__":
    main()
