"""The output of a benchmark suite: one JSON object a line. Lower values are better."""

import argparse
import json
import os
from pathlib import Path

SOURCE = Path(os.environ.get("VGSAFE_BENCH_SOURCE", Path(__file__).resolve().parent.parent))
BUILD = Path(os.environ.get("VGSAFE_BENCH_BUILD", SOURCE / "build"))


def sample(work: str, case: str, who: str, value: float, unit: str) -> None:
    record = {"work": work, "case": case, "who": who, "value": value, "unit": unit}
    print(json.dumps(record), flush=True)


def skip(work: str, reason: str) -> None:
    print(json.dumps({"work": work, "skip": reason}), flush=True)


def repeats() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--repeats", type=int, default=5)
    return int(parser.parse_args().repeats)
