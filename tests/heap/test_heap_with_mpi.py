"""The heap under Open MPI: real programs, and real verbs."""

import json

import pytest
from harness import (BUILD, PREFIX, PYTHON, SCRATCH, SHARED_MEMORY, SOURCE, STATS, mpirun, mpirun_command,
                     openmpi_major, program, run, stats)
from soft_roce import BTL_UCT, MTL_OFI, PML_UCX, btl_openib, in_guest

HEAP = PREFIX / "lib/libvgsafe-malloc.so"
ON_HEAP = ["-x", f"LD_PRELOAD={HEAP}"]
BUFFER = 4 << 20


def loop(rounds):
    return [program("heap/fresh_buffers.c"), rounds]


def test_mpirun_and_its_ranks_inherit_the_preload():
    result = mpirun(*SHARED_MEMORY, *STATS, *loop(20), env={"LD_PRELOAD": HEAP})
    assert [rank["pool_reused_blocks"] >= 19 for rank in stats(result.stderr).values()] == [True, True]


def test_python_forks_on_the_heap():
    script = [*SHARED_MEMORY, PYTHON, SOURCE / "tests/plugin/transfers.py"]
    assert mpirun(*ON_HEAP, *script).stdout == mpirun(*script, vgsafe=False).stdout != ""


def test_programs_give_the_same_results_in_little_more_memory():
    settings = {"PYTHONPATH": SOURCE / "benchmarks", "VGSAFE_BENCH_BUILD": BUILD}
    output = run([SOURCE / "benchmarks/heap/heap_programs.py", "--repeats", 1], env=settings, timeout=900).stdout
    peaks = {(s["case"], s["who"]): s["value"] for s in map(json.loads, output.splitlines()) if s["unit"] == "MiB"}
    ratios = {case: peaks[case, "vgsafe heap"] / peak for (case, who), peak in peaks.items() if who == "stock"}
    assert len(ratios) == 3 and max(ratios.values()) <= 1.15, ratios


def open_mpis_cache():
    return btl_openib() if openmpi_major() == 4 else BTL_UCT


def boot(name, commands):
    folder = SCRATCH / name
    folder.mkdir(exist_ok=True)
    return in_guest(commands, folder, timeout=200)


def buffer_pins(result):
    assert result.returncode == 0, result.stderr
    return sum(BUFFER <= size < BUFFER * 5 // 4 for size in result.pins)


@pytest.fixture(scope="module")
def guest():
    return boot("heap-guest", {
        "rcache": mpirun_command(*open_mpis_cache(), *ON_HEAP, *loop(12)),
        "ucx": mpirun_command(*PML_UCX, *ON_HEAP, *loop(12)),
    })


@pytest.mark.parametrize("cache", ["rcache", "ucx"])
def test_each_rank_registers_its_fresh_buffers_once(guest, cache):
    assert buffer_pins(guest[cache]) == 2


@pytest.fixture(scope="module")
def more_guests():
    unmapping = ["-x", "MALLOC_MMAP_THRESHOLD_=131072"]
    return boot("heap-guest-full", {
        "libfabric": mpirun_command(*MTL_OFI, *ON_HEAP, *loop(12)),
        "ucx without the plugin": mpirun_command(*PML_UCX, *ON_HEAP, *loop(12), vgsafe=False),
        "glibc": mpirun_command(*PML_UCX, *unmapping, *loop(12)),
        "jemalloc ahead": mpirun_command(
            *open_mpis_cache(), "-x", f"LD_PRELOAD=libjemalloc.so.2:{HEAP}", "-x", "MALLOC_CONF=dirty_decay_ms:0", *loop(12)),
        "no retention": mpirun_command(*open_mpis_cache(), *ON_HEAP, "--mca", "memory_vgsafe_pool_retain", 0, *loop(12)),
        "no retention on ucx": mpirun_command(*PML_UCX, *ON_HEAP, "--mca", "memory_vgsafe_pool_retain", 0, *loop(12)),
    })


@pytest.mark.full
@pytest.mark.parametrize("case", ["libfabric", "ucx without the plugin"])
def test_other_caches_register_once_too(more_guests, case):
    assert buffer_pins(more_guests[case]) == 2


@pytest.mark.full
@pytest.mark.parametrize("case", ["glibc", "jemalloc ahead", "no retention", "no retention on ucx"])
def test_a_buffer_that_goes_back_to_the_system_is_registered_again(more_guests, case):
    assert buffer_pins(more_guests[case]) == 24
