"""Runs the installed product as a user would."""

import functools
import hashlib
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VGSAFE_BUILD", SOURCE / "build")).resolve()
PREFIX = BUILD / "prefix"
SCRATCH = BUILD / "scratch"
PYTHON = "/usr/bin/python3"

VGSAFE = ["--mca", "memory", "vgsafe"]
STATS = ["--mca", "memory_vgsafe_stats", "1"]
SHARED_MEMORY = "--mca pml ob1 --mca btl self,vader".split()
TCP = "--mca pml ob1 --mca btl self,tcp".split()


@functools.cache
def environment():
    """The environment after `eval "$(vgsafe env)"`, with MPI kept on loopback."""
    script = f'eval "$({shlex.quote(str(PREFIX))}/bin/vgsafe env)" && env -0'
    listing = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    return dict(item.split("=", 1) for item in listing.stdout.split("\0") if item) | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        # Ranks are unbound here, which on a NUMA host would change what the pool retains.
        "OMPI_MCA_memory_vgsafe_pool_first_touch": "0",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_hwloc_default_binding_policy": "none",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }


@functools.cache
def openmpi_major():
    return int(re.search(r"v(\d+)\.", run(["ompi_info", "--version"]).stdout)[1])


def run(command, *, env=None, cwd=None, timeout=300, check=True):
    """Runs a command. A value of None in `env` unsets that variable."""
    command = [str(word) for word in command]
    variables = {k: str(v) for k, v in (environment() | (env or {})).items() if v is not None}
    SCRATCH.mkdir(exist_ok=True)
    with subprocess.Popen(
        command, env=variables, cwd=cwd or SCRATCH, text=True, errors="replace",
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)  # mpirun then ends its ranks.
            try:
                out, err = process.communicate(timeout=10)
            except subprocess.TimeoutExpired as late:
                os.killpg(process.pid, signal.SIGKILL)
                out, err = ((text or b"").decode(errors="replace") for text in (late.stdout, late.stderr))
            raise AssertionError(f"timed out: {shlex.join(command)}\n{out}\n{err}") from None
    assert not check or process.returncode == 0, f"{shlex.join(command)}\n{out}\n{err}"
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def mpirun_command(*arguments, ranks=2, vgsafe=True):
    return ["mpirun", "-n", ranks, *(VGSAFE if vgsafe else []), *arguments]


def mpirun(*arguments, ranks=2, vgsafe=True, **options):
    return run(mpirun_command(*arguments, ranks=ranks, vgsafe=vgsafe), **options)


@functools.cache
def program(source, *flags, compiler=None):
    """Compiles a file (its path is relative to tests/), and returns the executable."""
    source = SOURCE / "tests" / source
    compiler = compiler or {".c": "mpicc", ".cpp": "mpicxx", ".f90": "mpif90"}[source.suffix.lower()]
    key = hashlib.sha1(repr((source, flags, compiler)).encode()).hexdigest()[:8]
    output = SCRATCH / "programs" / key / source.stem
    output.parent.mkdir(parents=True, exist_ok=True)
    run([compiler, "-g", "-pthread", source, "-o", output, *flags], cwd=output.parent)
    return output


def stats(text):
    """What memory_vgsafe_stats printed: {rank: {counter: value}}."""
    return {
        int(rank): {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
        for rank, line in re.findall(r"vgsafe\[[^\]]*\]: rank (\d+): (.*=.*)", text)
    }
