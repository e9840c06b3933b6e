#!/usr/bin/python3
"""Registrations on each transport, by the kernel's count in the tests' Soft-RoCE guest.

Counts do not vary as times do, so there is one run, whatever --repeats says.
"""

import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from sample import BUILD, SOURCE, skip

WORK = "Ping-pong over Soft-RoCE"


def main() -> None:
    command = shutil.which("vgsafe")
    if command is None or not shutil.which("qemu-system-x86_64"):
        skip(WORK, "install the packages in tests/rdma/packages.txt")
        return
    prefix = Path(command).parent.parent
    os.environ["VGSAFE_BUILD"] = str(BUILD)
    sys.path.append(str(SOURCE / "tests"))
    harness = importlib.import_module("harness")
    setattr(harness, "PREFIX", prefix)
    guest = importlib.import_module("soft_roce")

    # Emulation is slow, so the messages are small and the transports are told to register them.
    transports = {
        "pml ucx": [*guest.PML_UCX, "-x", "UCX_RNDV_THRESH=16K"],
        "mtl ofi": [*guest.MTL_OFI, "-x", "FI_OFI_RXM_SAR_LIMIT=16384"],
        "btl ofi": guest.BTL_OFI,
    } | ({"btl openib": guest.btl_openib()} if harness.openmpi_major() < 5 else {"btl uct": guest.BTL_UCT})
    contenders = {"stock": ["--mca", "memory", "^vgsafe"], "vgsafe": harness.VGSAFE}
    if heap := next(prefix.glob("lib*/**/libvgsafe-malloc.so"), None):
        contenders["vgsafe's heap"] = [*harness.VGSAFE, "-x", f"LD_PRELOAD={heap}"]
    else:
        skip(f"{WORK} on vgsafe's heap", "vgsafe was built without its heap")

    program = BUILD / "benchmarks/transports/ping_pong"
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        results = guest.in_guest({
            (transport, who): ["mpirun", "-n", 2, *options, *memory, program, transport, who]
            for transport, options in transports.items()
            for who, memory in contenders.items()
        }, Path(folder))
    for name, result in results.items():
        print(result.stdout, end="", flush=True)
        if result.returncode != 0:
            raise SystemExit(f"{name} ended with status {result.returncode}\n{result.stderr}")


if __name__ == "__main__":
    main()
