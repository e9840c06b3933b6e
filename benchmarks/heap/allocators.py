#!/usr/bin/python3
"""The pool and the heap beside glibc, jemalloc and stock Open MPI.

Each contender is a process that lives through a case and is asked for one sample at a time.
"""

import ctypes.util
import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field

from sample import BUILD, repeats, sample, skip

KIB = 1 << 10
MIB = 1 << 20
HEAP = BUILD / ".libs/libvgsafe-malloc.so"
JEMALLOC = ctypes.util.find_library("jemalloc") if HEAP.exists() else None

ON_HEAP = {"LD_PRELOAD": str(HEAP)}
ON_JEMALLOC = {"LD_PRELOAD": str(JEMALLOC)}
TUNED_GLIBC = {"GLIBC_TUNABLES": f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}"}
TUNED_JEMALLOC = ON_JEMALLOC | {"MALLOC_CONF": "dirty_decay_ms:-1,muzzy_decay_ms:-1"}
# A rank with no launcher and no network.
ALONE = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
VGSAFE = ALONE | {"OMPI_MCA_memory": "vgsafe"}
STOCK = ALONE | {"OMPI_MCA_memory": "^vgsafe"}


@dataclass
class Contender:
    name: str
    settings: dict[str, str] = field(default_factory=dict)
    request: str = ""


def compare(work: str, program: str, contenders: list[Contender], cases: dict[str, str], unit: str = "ns") -> None:
    """Contenders with the same settings share a process."""
    with ExitStack() as stack:
        workers: dict[str, subprocess.Popen[str]] = {}
        for settings in {str(who.settings): who.settings for who in contenders}.values():
            command = [str(BUILD / "benchmarks/heap" / program), *["mpi"] * ("OMPI_MCA_pml" in settings)]
            workers[str(settings)] = stack.enter_context(subprocess.Popen(
                command, env=os.environ | settings, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        for case, request in cases.items():
            for who in contenders * repeats():
                worker = workers[str(who.settings)]
                assert worker.stdin and worker.stdout
                print(who.request, request, file=worker.stdin, flush=True)
                answer = worker.stdout.readline().strip()
                if answer.startswith("skip "):
                    return skip(f"{work}, from {case}", answer.removeprefix("skip "))
                if not answer:
                    raise SystemExit(f"{program} ended during {case}, as {who.name}")
                sample(work, case, who.name, float(answer) / {"ns": 1, "µs": 1e3}[unit], unit)


def label(size: int) -> str:
    for unit, name in [(MIB, "MiB"), (KIB, "KiB")]:
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size:,} B"


def pinned_buffers() -> None:
    work = "Allocate, fill, pin, free"
    ours = [
        Contender("kept buffer", VGSAFE, "pinned kept"),
        Contender("vgsafe MPI_Alloc_mem", VGSAFE, "pinned mpi"),
        Contender("vgsafe API", VGSAFE, "pinned api"),
    ]
    # The peers get vgsafe's cache too, so they pay for a pin only when they have released pages.
    peers = [Contender("glibc", {}, "pinned malloc"), Contender("glibc tuned", TUNED_GLIBC, "pinned malloc")]
    if JEMALLOC:
        ours.append(Contender("vgsafe heap", ON_HEAP, "pinned malloc"))
        peers.append(Contender("jemalloc", ON_JEMALLOC, "pinned malloc"))
        peers.append(Contender("jemalloc tuned", TUNED_JEMALLOC, "pinned malloc"))

    def fixed(sizes: list[int], lives: list[int]) -> dict[str, str]:
        return {f"{label(size)}, {live} live": f"{live} {size} {size}" for size in sizes for live in lives}

    compare(work, "buffers", ours + peers, fixed([64 * KIB, 300_000, MIB, 7_000_000, 64 * MIB], [1, 8]), "µs")
    compare(work, "buffers", ours + peers, fixed([256 * MIB], [1]), "µs")
    # The peers would hold 8 GiB more.
    compare(work, "buffers", ours, fixed([256 * MIB], [8]), "µs")
    # In a process of their own, or the kept buffers would raise the pool's peak, and so what it retains.
    ours[0] = Contender("kept buffer", {"APART": "1"}, "pinned kept")
    for live in (1, 8):
        compare(work, "buffers", ours + peers, {f"64 KiB to 8 MiB, {live} live": f"{live} {64 * KIB} {8 * MIB}"}, "µs")


def alloc_mem() -> None:
    cases = {label(size): f"pair {size}" for size in [64, 5000, 64 * KIB, MIB, 64 * MIB]}
    compare("MPI_Alloc_mem and MPI_Free_mem", "buffers", [Contender("vgsafe", VGSAFE), Contender("stock", STOCK)], cases)


def small_blocks() -> None:
    work = "Small malloc and free"
    if not JEMALLOC:
        return skip(work, "the heap was not built: install libjemalloc-dev")
    patterns = [("malloc", 1, 64, 64), ("malloc", 1, 4096, 4096), ("malloc", 1024, 1, 1000),
                ("malloc", 64, 5000, 30_000), ("new", 1024, 1, 1000)]
    cases = {
        f"{call} {label(most) if least == most else f'{least:,} to {most:,} B'}, {live:,} live, "
        f"{threads} thread{'s' * (threads > 1)}": f"{call} {threads} {live} {least} {most}"
        for call, live, least, most in patterns for threads in (1, 2)
    }
    contenders = [Contender("vgsafe heap", ON_HEAP), Contender("jemalloc", ON_JEMALLOC), Contender("glibc")]
    compare(work, "small_blocks", contenders, cases)


if __name__ == "__main__":
    small_blocks()
    alloc_mem()
    pinned_buffers()
