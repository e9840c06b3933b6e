#!/usr/bin/python3
"""The registration caches side by side, each through the interface that a transport calls."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from sample import BUILD, SOURCE, repeats, skip

FOLDER = BUILD / "benchmarks/cache"
COMMON = ["footprint", "owned", "watched", "shared", "unwatched", "churn", "release"]


def newest_ucx() -> Path | None:
    if prefix := os.environ.get("VGSAFE_BENCH_UCX"):
        return Path(prefix)
    folder = FOLDER / "conda-ucx"
    if not folder.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "ucx"], stdout=subprocess.DEVNULL, check=False)
    return folder if folder.exists() else None


def ucx_contender(prefix: Path | None) -> list[str] | None:
    header = prefix / "include/ucp/api/ucp_version.h" if prefix else None
    if prefix is None or header is None or not header.exists():
        return None
    version = ".".join(re.findall(r"#define UCP_API_M(?:AJOR|INOR) +(\d+)", header.read_text()))
    program = FOLDER / f"ucx_contender-{version}"
    places = [] if prefix == Path("/usr") else ["-isystem", f"{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run(
        ["g++", "-std=c++20", "-O2", "-pthread", f"-I{SOURCE}", f"-I{SOURCE}/opal_memory_vgsafe", *places,
         SOURCE / "benchmarks/cache/ucx_contender.cpp", "-o", program, "-lucs", "-lucm",
         *shlex.split(os.environ["VGSAFE_BENCH_PINS"])],
        check=True,
    )
    return [str(program), f"UCX {version}"]


def opal_contender(who: str, **parameters: str) -> list[str]:
    options = [word for name, value in parameters.items() for word in ("--mca", name, value)]
    return ["mpirun", "-n", "1", "--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "self", *options,
            str(FOLDER / "opal_contender"), who]


def main() -> None:
    watched = [name for name in COMMON if name != "unwatched"]
    commands = [
        opal_contender("vgsafe", memory="vgsafe") + watched + ["ioctl"],
        opal_contender("vgsafe", memory="vgsafe", memory_vgsafe_watch="none") + ["unwatched"],
        opal_contender("grdma", memory="patcher") + COMMON,
        opal_contender("no cache", memory="patcher", mpi_leave_pinned="0") + ["shared", "unwatched", "release"],
    ]
    for name, prefix, cure in [
        ("The system's UCX", Path("/usr"), "install libucx-dev"),
        ("The newest UCX", newest_ucx(), "install micromamba, or set VGSAFE_BENCH_UCX to its prefix"),
    ]:
        if command := ucx_contender(prefix):
            commands.append(command + COMMON)
        else:
            skip(name, cure)
    for _ in range(repeats()):
        for command in commands:
            subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
