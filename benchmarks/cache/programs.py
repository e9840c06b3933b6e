#!/usr/bin/python3
"""Whole programs on two ranks, on stock Open MPI and on vgsafe.

VGSAFE_BENCH_MPIRUN gives mpirun further options, such as the hosts of a cluster.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from sample import BUILD, SOURCE, repeats, sample, skip

CONTENDERS = {"vgsafe": ["--mca", "memory", "vgsafe"], "stock": ["--mca", "memory", "^vgsafe"]}
SITE = shlex.split(os.environ.get("VGSAFE_BENCH_MPIRUN", ""))
LOOPBACK = [] if SITE else "--mca btl_tcp_if_include lo -x UCX_TLS=sm,self".split()
TRANSPORTS = {
    "shared memory": "--mca pml ob1 --mca btl self,vader".split(),
    "TCP": "--mca pml ob1 --mca btl self,tcp".split(),
    "pml ucx": "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any".split(),
}
if SITE:
    del TRANSPORTS["shared memory"]
    TRANSPORTS["the site's default"] = []
MESSAGES = [("8 B", 8, 5000), ("700 B", 700, 5000), ("5,000 B", 5000, 3000), ("48 KiB", 48 << 10, 1000), ("3 MiB", 3 << 20, 30)]
MELT = Path("/usr/share/lammps/examples/melt/in.melt")


def mpirun(who: str, *command: str | Path, folder: Path) -> str:
    words = ["mpirun", "-n", "2", *SITE, *LOOPBACK, *CONTENDERS[who], *map(str, command)]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"{shlex.join(words)}\n{result.stdout}{result.stderr}")
    return result.stdout


def number(pattern: str, text: str) -> float:
    return float(re.findall(pattern, text)[0])


def start_up(folder: Path) -> None:
    for _ in range(3):
        for transport, options in TRANSPORTS.items():
            for who in CONTENDERS:
                print(mpirun(who, *options, BUILD / "benchmarks/cache/start_up", who, transport, folder=folder), end="", flush=True)


def netpipe(folder: Path) -> None:
    for transport, options in TRANSPORTS.items():
        for label, size, rounds in MESSAGES:
            for who in CONTENDERS:
                mpirun(who, *options, "NPopenmpi", *f"-p 0 -l {size} -u {size} -n {rounds} -o np.out".split(), folder=folder)
                # Its time column is too coarse, and its megabit is 2^20 bits.
                megabits = float((folder / "np.out").read_text().split()[1])
                sample("NetPIPE, one way", f"{transport}, {label}", who, 8e6 * size / (megabits * 2**20), "µs")


def lammps(folder: Path) -> None:
    for who in CONTENDERS:
        output = mpirun(who, "lmp", "-log", "none", "-in", MELT, folder=folder)
        sample("Applications", "LAMMPS melt", who, number(r"Loop time of (\S+)", output), "s")


def hpc_challenge(folder: Path) -> None:
    shutil.copy(SOURCE / "tests/plugin/hpccinf.txt", folder)
    for who in CONTENDERS:
        mpirun(who, "hpcc", folder=folder)
        output = (folder / "hpccoutf.txt").read_text()
        (folder / "hpccoutf.txt").unlink()
        for name in ("HPL", "PTRANS", "MPIRandomAccess"):
            sample("Applications", f"HPC Challenge {name}", who, 1e3 * number(rf"{name}_time=(\S+)", output), "ms")


def main() -> None:
    runs = [start_up]
    for run, present, package in [
        (netpipe, shutil.which("NPopenmpi"), "netpipe-openmpi"),
        (lammps, shutil.which("lmp") and MELT.exists(), "lammps and lammps-examples"),
        (hpc_challenge, shutil.which("hpcc"), "hpcc"),
    ]:
        if present:
            runs.append(run)
        else:
            skip(run.__name__, f"install {package}")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for _ in range(repeats()):
            for run in runs:
                run(Path(folder))


if __name__ == "__main__":
    main()
