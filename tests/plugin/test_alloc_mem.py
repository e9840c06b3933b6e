import re

import pytest
from harness import PREFIX, SHARED_MEMORY, mpirun, program


def case(name, *options, flags=(), **keywords):
    return mpirun(*SHARED_MEMORY, *options, program("plugin/alloc_mem.c", *flags), name, ranks=1, **keywords)


@pytest.mark.parametrize("name", ["sizes", "alignment"])
def test_it_allocates(name):
    assert case(name).stderr == ""


def test_freed_memory_is_reused_and_then_given_back():
    assert case("retention", "--mca", "memory_vgsafe_pool_idle_ms", "500").stderr == ""


def test_a_second_free_is_named_and_harmless():
    assert case("double_free").stderr.count("that block is already free") == 2


def test_a_small_block_at_a_freed_address_is_no_second_free():
    assert case("small_after_large", "-x", f"LD_PRELOAD={PREFIX}/lib/libvgsafe-malloc.so").stderr == ""


def test_a_freed_block_is_no_leak():
    assert case("no_leak", "--mca", "mpi_show_mpi_alloc_mem_leaks", "-1").stderr == ""


def test_memcheck_sees_each_block():
    report = case("bugs", "valgrind", "-q", "--leak-check=full", "--show-leak-kinds=all").stderr
    errors = re.split(r"^==\d+== \n", report, flags=re.M)
    for words, function in [
        ("Invalid write", "overflow"),
        ("Invalid read", "use_after_free"),
        ("uninitialised value", "uninitialised"),
        ("8,388,611 bytes in 1 blocks", "leak"),
    ]:
        assert any(words in error and f": {function} (alloc_mem.c" in error for error in errors), report


def test_address_sanitizer_sees_each_block():
    assert "heap-buffer-overflow" in case("overflow", flags=["-fsanitize=address"], check=False).stderr


def test_massif_charges_the_caller(tmp_path):
    case("no_leak", "valgrind", "--tool=massif", f"--massif-out-file={tmp_path}/profile")
    assert re.search(r"n\d+: 8388608 \S+ no_leak \(alloc_mem.c", (tmp_path / "profile").read_text())
