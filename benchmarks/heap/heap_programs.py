#!/usr/bin/python3
"""Time and peak memory of whole programs on two ranks: stock, and on vgsafe with its heap.

Stops if a program's results differ between the two.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sample import BUILD, SOURCE, repeats, sample, skip

HEAP = BUILD / ".libs/libvgsafe-malloc.so"
MPIRUN = "mpirun -n 2 --mca pml ob1 --mca btl self,vader".split()
CONTENDERS = {
    "vgsafe heap": ["--mca", "memory", "vgsafe", "-x", f"LD_PRELOAD={HEAP}"],
    "stock": ["--mca", "memory", "^vgsafe"],
}
MELT = Path("/usr/share/lammps/examples/melt/in.melt")

# Each has its command, the pattern of its results, whether it is installed, and its packages.
PROGRAMS = {
    "HPC Challenge": (["hpcc"], r"(?m)^(?:Success|HPL_\w*norm\w*|PTRANS_residual|MPIRandomAccess\w*_Errors)=.*",
                      bool(shutil.which("hpcc")), "hpcc"),
    "LAMMPS melt": (["lmp", "-log", "none", "-in", str(MELT)], r"(?s)Step +Temp.*?(?=Loop time)",
                    MELT.exists(), "lammps and lammps-examples"),
    "mpi4py with NumPy": ([sys.executable, str(SOURCE / "benchmarks/heap/numpy_steps.py")], r"digest=\w+",
                          bool(importlib.util.find_spec("mpi4py")), "python3-mpi4py and python3-numpy"),
}


def measure(name: str, who: str, command: list[str]) -> str:
    with tempfile.TemporaryDirectory(dir=BUILD) as temporary:
        folder = Path(temporary)
        problem = (SOURCE / "tests/plugin/hpccinf.txt").read_text()
        (folder / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+(?= +N$)", "1400", problem))
        start = time.monotonic()
        output = subprocess.run(
            [*MPIRUN, *CONTENDERS[who], "time", "--append", "--output=peaks", "--format=%M", *command],
            cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True).stdout
        sample("Programs on the heap, whole run", name, who, time.monotonic() - start, "s")
        peak = max(map(int, (folder / "peaks").read_text().split()))
        sample("Programs on the heap, peak resident memory of a rank", name, who, peak / 1024, "MiB")
        return output + "".join(report.read_text() for report in folder.glob("hpccoutf.txt"))


def main() -> None:
    if not HEAP.exists() or not shutil.which("time"):
        return skip("Programs on the heap", "install libjemalloc-dev and time, and build again")
    for name, (command, pattern, installed, packages) in PROGRAMS.items():
        if not installed:
            skip(f"{name} on the heap", f"install {packages}")
            continue
        for _ in range(repeats()):
            ours, stock = (re.findall(pattern, measure(name, who, command)) for who in CONTENDERS)
            if not stock or ours != stock:
                raise SystemExit(f"{name} gave {ours} on the heap, and {stock} without it")


if __name__ == "__main__":
    main()
