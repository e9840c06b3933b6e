#!/usr/bin/python3
"""What guarding UCX's cache adds to a message."""

import subprocess

from sample import BUILD, repeats, skip

PROGRAM = str(BUILD / "benchmarks/transports/message_cost")
UCX = "--mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self".split()


def main() -> None:
    if "pml: ucx" not in subprocess.run(["ompi_info"], capture_output=True, text=True, check=True).stdout:
        skip("A message on pml ucx", "this Open MPI was built without UCX")
        return
    for _ in range(repeats()):
        for who, memory in ("vgsafe", "vgsafe"), ("stock", "^vgsafe"):
            subprocess.run(["mpirun", "-n", "1", *UCX, "--mca", "memory", memory, PROGRAM, who], check=True)


if __name__ == "__main__":
    main()
