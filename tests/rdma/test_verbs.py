"""vgsafe's own cache over real verbs: btl openib on Open MPI 4.1, btl uct on 5.0."""

import re

import pytest
from harness import BUILD, PYTHON, SOURCE, STATS, mpirun_command, openmpi_major, program, stats
from soft_roce import BTL_UCT, btl_openib, in_guest

MIB = 1 << 20
MEMCHECK = ["valgrind", "-q", "--undef-value-errors=no"]


def job(*command, vgsafe=True):
    transport = btl_openib() if openmpi_major() < 5 else BTL_UCT
    return mpirun_command(*transport, *STATS, *command, vgsafe=vgsafe)


def wrong_rounds(result):
    return {route: int(count) for route, count in re.findall(r"(\w+): (\d+) of \d+ rounds wrong", result.stdout)}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    stale = program("rdma/stale_mpi.c")
    units = ["env", "VGSAFE_TEST_VERBS=1", "VGSAFE_TEST_ROUNDS=200", BUILD / "tests/cache/cache_test", "--log_level=message"]
    return in_guest({
        "netpipe": job("NPopenmpi", "-i", "-n", 3, "-p", 0, "-l", 1024, "-u", MIB, "-o", "/dev/null"),
        "reuse": job(program("rdma/ping_pong.c")),
        "stale": job(stale, "munmap", "raw", "malloc"),
        "stale on stock": job(stale, "raw", vgsafe=False),
        "stale under memcheck": job(*MEMCHECK, stale, "munmap", "malloc"),
        # btl openib has no connection manager for RoCE that works with threads.
        "python": job("-x", "RDMAV_FORK_SAFE=1", "-x", "MPI4PY_RC_THREAD_LEVEL=single", PYTHON, SOURCE / "tests/plugin/transfers.py"),
        "huge pages": ["sh", "-c", "echo 8 >/proc/sys/vm/nr_hugepages"],
        "routes": [*units, "--run_test=routes_*,another_thread_*,mappings_*,a_reused_*,a_buffer_across_*,a_growing_heap_*"],
        "fork": ["env", "RDMAV_FORK_SAFE=1", *units, "--run_test=a_child_reads_*"],
    }, tmp_path_factory.mktemp("guest"), timeout=600)


def succeeded(guest, name):
    result = guest[name]
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_netpipe_passes_its_integrity_check(guest):
    result = succeeded(guest, "netpipe")
    assert result.stderr.count("Integrity check passed") >= 20 and "failed" not in result.stderr
    assert [counts["hits"] > 0 for counts in stats(result.stderr).values()] == [True, True]


def test_a_reused_buffer_is_registered_once(guest):
    pins = succeeded(guest, "reuse").pins
    assert sum(3 * MIB <= size <= 3 * MIB + 65536 for size in pins) == 2
    assert pins.count(5 * MIB) == 2


def test_stock_open_mpi_sends_stale_data(guest):
    assert wrong_rounds(guest["stale on stock"])["raw"] > 0


def test_no_round_is_wrong(guest):
    assert wrong_rounds(succeeded(guest, "stale")) == {"munmap": 0, "raw": 0, "malloc": 0}


def test_no_round_is_wrong_under_memcheck(guest):
    result = succeeded(guest, "stale under memcheck")
    assert wrong_rounds(result) == {"munmap": 0, "malloc": 0}
    assert stats(result.stderr)[0]["uncached_valgrind"] >= 10


def test_python_forks_after_a_transfer(guest):
    assert stats(succeeded(guest, "python").stderr)[0]["misses"] > 0


def test_no_route_is_stale(guest):
    routes = re.findall(r"route checked: ([\w ,']*)", succeeded(guest, "routes").stdout)
    assert len(routes) >= 55 and "hugetlb" in routes


def test_a_child_keeps_the_neighbours_with_ibv_fork_init(guest):
    succeeded(guest, "fork")


@pytest.mark.full
def test_twelve_rounds_under_memcheck(tmp_path):
    command = ["-x", "ROUNDS=12", *MEMCHECK, program("rdma/stale_mpi.c"), "munmap", "malloc"]
    results = in_guest({"vgsafe": job(*command), "stock": job(*command, vgsafe=False)}, tmp_path, timeout=900)
    assert wrong_rounds(results["vgsafe"]) == {"munmap": 0, "malloc": 0}
    assert wrong_rounds(results["stock"])["malloc"] > 0
