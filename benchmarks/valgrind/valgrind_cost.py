#!/usr/bin/python3
"""What the MPI checks cost: natively, and under Memcheck beside Valgrind's libmpiwrap."""

import os
import subprocess
from pathlib import Path

import sample

PROGRAM = sample.BUILD / "benchmarks/valgrind/message_cost"
VGSAFE = ["--mca", "memory", "vgsafe"]
STOCK = ["--mca", "memory", "^vgsafe"]
MEMCHECK = ["valgrind", "-q"]
ADDED = "added to a message under Memcheck"


def costs(*launch: str, pending: bool = False) -> dict[str, float]:
    command = ["mpirun", "-n", "1", "--mca", "pml", "ob1", "--mca", "btl", "self", *launch, str(PROGRAM)]
    allowed = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    output = subprocess.run(
        command + ["pending"] * pending, env=os.environ | allowed, capture_output=True, text=True, check=True
    ).stdout
    return {case: float(value) for case, value in (line.split("\t") for line in output.splitlines())}


def main() -> None:
    mpiwrap = next(Path("/usr/lib").glob("*/valgrind/libmpiwrap-*.so"), None)
    if mpiwrap is None:
        sample.skip(ADDED, "libmpiwrap is missing: install the package valgrind-mpi")
    for _ in range(sample.repeats()):
        for who, launch in {"stock": STOCK, "vgsafe": VGSAFE}.items():
            for case, value in costs(*launch).items():
                sample.sample("message without Valgrind", case, who, value, "ns")
        stock = costs(*STOCK, *MEMCHECK, pending=True)
        checked = {"vgsafe": costs(*VGSAFE, *MEMCHECK, pending=True)}
        if mpiwrap is not None:
            # It does not name the library that it needs, and Debian's valgrind is a shell script.
            preload = f"LD_PRELOAD={mpiwrap}:libmpi.so"
            checked["libmpiwrap"] = costs(*STOCK, "-x", preload, "-x", "MPIWRAP_DEBUG=quiet", *MEMCHECK)
        for who, values in checked.items():
            for case, value in values.items():
                if not case.endswith("pending"):
                    sample.sample(ADDED, case, who, value - stock[case], "ns")
        for who, values in {"unchecked": stock, "vgsafe": checked["vgsafe"]}.items():
            for case, value in values.items():
                if case.endswith("pending"):
                    sample.sample("message under Memcheck among pending ones", case, who, value, "ns")


if __name__ == "__main__":
    main()
