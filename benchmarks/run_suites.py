#!/usr/bin/python3
"""Runs the benchmark suites, and writes tables, JSON and plots."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

from plots import svg
from results import Cell, Work, table
from sample import BUILD, SOURCE


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--suites", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--output", type=Path, default=BUILD / "bench-results")
    parser.add_argument("only", nargs="*", metavar="WORD", help="run the suites whose path has one of these")
    options = parser.parse_args()
    every = [Path(name) for name in options.suites.split()]
    options.suites = [name for name in every if not options.only or any(word in str(name) for word in options.only)]
    if options.repeats < 1 or not options.suites:
        parser.error(f"give at least one repeat, and words from {', '.join(map(str, every))}")
    return options


def machine() -> dict[str, str]:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = subprocess.run(["ompi_info", "--version"], capture_output=True, text=True, check=True)
    pins = subprocess.run([BUILD / "benchmarks/which_pins"], capture_output=True, text=True, check=True)
    return {
        "processor": processor[1] if processor else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "kernel": platform.release(),
        "mpi": version.stdout.splitlines()[0],
        "pins": pins.stdout.strip(),
    }


def run(suite: Path, repeats: int, label: str, works: dict[str, Work], skips: dict[str, str]) -> bool:
    program = BUILD / suite if (BUILD / suite).exists() else SOURCE / suite
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    started = time.monotonic()
    print(label, file=sys.stderr)
    with subprocess.Popen([program, "--repeats", str(repeats)], stdout=subprocess.PIPE, text=True,
                          env=os.environ | as_root) as process:
        for count, line in enumerate(process.stdout or [], 1):
            if not line.startswith("{"):
                print(line, end="", file=sys.stderr)
                continue
            record = json.loads(line)
            if "skip" in record:
                skips[record["work"]] = record["skip"]
                continue
            row = works.setdefault(record["work"], {}).setdefault(record["case"], {})
            row.setdefault(record["who"], Cell(record["unit"])).values.append(record["value"])
            if sys.stderr.isatty():
                print(f"\r\033[K  {count} samples: {record['work']:.55}", end="", file=sys.stderr)
    outcome = "done" if process.returncode == 0 else f"FAILED with status {process.returncode}"
    clear = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{clear}  {outcome} in {time.monotonic() - started:.0f} s", file=sys.stderr)
    return process.returncode == 0


def main() -> int:
    options = arguments()
    works: dict[str, Work] = {}
    skips: dict[str, str] = {}
    succeeded = [
        run(suite, options.repeats, f"[{index}/{len(options.suites)}] {suite}", works, skips)
        for index, suite in enumerate(options.suites, 1)
    ]

    options.output.mkdir(parents=True, exist_ok=True)
    facts = machine()
    report = [", ".join(f"{name}: {value}" for name, value in facts.items()),
              "Medians, ± half the range of the samples. Lower is better."]
    for title, work in works.items():
        report += [f"## {title}", table(work)]
        (options.output / f"{re.sub(r'[^a-z0-9]+', '-', title.lower()).strip('-')}.svg").write_text(svg(title, work))
    report += [f"Skipped: {title}: {reason}" for title, reason in skips.items()]
    (options.output / "results.md").write_text("\n\n".join(report) + "\n")
    cells = [
        {"work": title, "case": case, "who": who, "unit": cell.unit, "median": cell.median, "samples": cell.values}
        for title, work in works.items() for case, row in work.items() for who, cell in row.items()
    ]
    document = {"version": 1, "machine": facts, "results": cells, "skipped": skips}
    (options.output / "results.json").write_text(json.dumps(document, indent=1) + "\n")
    print(*report, f"Tables, JSON and plots are in {options.output}", sep="\n\n")
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
