"""What only Open MPI 5.0 has."""

import re

import configured
import pytest
from harness import SHARED_MEMORY, STATS, mpirun, mpirun_command, openmpi_major, program, stats
from soft_roce import BTL_UCT, in_guest

pytestmark = pytest.mark.skipif("openmpi_major() < 5", reason="needs Open MPI 5.0")

UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self,sm".split()
MEMCHECK = ["valgrind", "-q", "--leak-check=full"]


def job(*options, cases):
    return mpirun(*options, program("site/mpi4.c"), *cases)


@pytest.mark.parametrize("transport, case", [(SHARED_MEMORY, "session"), (UCX, "idle_session")], ids=["ob1", "ucx"])
def test_each_of_two_sessions_has_vgsafe(transport, case):
    result = job(*transport, *STATS, cases=[case, case])
    assert sorted(re.findall(r": rank (\d):", result.stderr)) == ["0", "0", "1", "1"]
    assert result.stderr.count("\n") == 4


def test_a_session_keeps_vgsafe_after_mpi_finalize():
    said = job(*SHARED_MEMORY, *STATS, cases=["session_outlives_world"]).stderr
    assert sorted(stats(said)) == [0, 1] and said.startswith("the world has ended")


def test_a_freed_block_is_no_leak_in_a_session():
    assert job(*SHARED_MEMORY, "--mca", "mpi_show_mpi_alloc_mem_leaks", "-1", cases=["session"]).stderr == ""


@pytest.mark.parametrize("case", ["session", "session_outlives_world", "new_calls"])
def test_memcheck_is_silent(case):
    assert job(*SHARED_MEMORY, *MEMCHECK, cases=[case]).stderr.replace("the world has ended\n", "") == ""


def test_accelerator_memory_reaches_the_stock_cache():
    result = mpirun(*SHARED_MEMORY, *STATS, program("site/accelerator.c", *configured.internal_flags()), ranks=1)
    assert stats(result.stderr)[0]["misses"] == 0


def test_they_use_the_cache_over_verbs(tmp_path):
    cases = ["session", "new_calls"]
    results = in_guest({case: mpirun_command(*BTL_UCT, *STATS, program("site/mpi4.c"), case) for case in cases}, tmp_path)
    for result in results.values():
        assert result.returncode == 0, result.stderr
        assert stats(result.stderr)[0]["misses"] > 0
    assert stats(results["new_calls"].stderr)[0]["hits"] > 0
