"""libvgsafe-malloc.so in native programs."""

import re
import signal

import pytest
from harness import PREFIX, PYTHON, program, run

LIB = PREFIX / "lib"
HEAP = LIB / "libvgsafe-malloc.so"
PRELOAD = {"LD_PRELOAD": HEAP}
API = (f"-I{PREFIX}/include", f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lvgsafe")
EVERY_CALL = ["family", "operators", "resizing"]


def compiled(name, *flags):
    return program(f"heap/{name}.cpp", "-std=c++20", "-w", "-fno-builtin", *flags, *API, compiler="c++")


def calls():
    library = program("heap/deep.c", "-shared", "-fPIC", compiler="cc")
    (library.parent / "libdeep.so").write_bytes(library.read_bytes())
    return compiled("calls", f"-Wl,--enable-new-dtags,-rpath,{library.parent}")


@pytest.mark.parametrize(
    "case", [*EVERY_CALL, "staggering", "failures", "foreign", "deep_binding", "threads_and_forks", "whole_life"])
def test_preloaded(case):
    assert run([calls(), case], env=PRELOAD).stderr == ""


def test_linked():
    linked = compiled("calls", f"-L{LIB}", "-lvgsafe-malloc")
    assert run([linked, *EVERY_CALL, "failures", "whole_life"]).stdout == "exiting\n"


def test_the_cases_ask_no_more_than_glibc_gives():
    assert run([calls(), *EVERY_CALL, "failures"], env={"ASIDE": 1}).stderr == ""


def test_settings_for_jemalloc_cannot_take_blocks_out_of_the_pool():
    settings = "retain:false,hpa:true,dss:primary,narenas:3,junk:true"
    assert run([calls(), *EVERY_CALL, "threads_and_forks"], env=PRELOAD | {"MALLOC_CONF": settings}).stderr == ""


def test_a_second_free_of_a_large_block_is_named():
    result = run([calls(), "second_free"], env=PRELOAD, check=False)
    assert result.returncode == -signal.SIGABRT
    assert "that block is already free" in result.stderr


def test_a_program_keeps_its_own_operators():
    assert run([compiled("own_new")], env=PRELOAD).stdout == "3 made, 3 freed\n"


def test_fortran_arrays_are_owned():
    assert run([program("heap/arrays.f90", *API, compiler="gfortran")], env=PRELOAD).stdout == "1 1\n"


def test_numpy_arrays_are_owned():
    script = """import ctypes, numpy
owns = ctypes.CDLL(None).vgsafe_owns
print([owns(ctypes.c_void_p(a.ctypes.data)) for a in (numpy.ones(9), numpy.zeros(10**7))])"""
    assert run([PYTHON, "-c", script], env=PRELOAD).stdout == "[1, 1]\n"


def test_a_shell_gets_no_thread_and_no_message():
    result = run(["bash", "-c", "seq 200000 | sort -rn | tail -1; ls /proc/$$/task | wc -l"], env=PRELOAD)
    assert (result.stdout, result.stderr) == ("1\n1\n", "")


def test_only_the_allocation_calls_are_exported():
    names = {line.split()[-1] for line in run(["nm", "-DC", "--defined-only", HEAP]).stdout.splitlines()
             if "operator" not in line}
    assert names - {"dlopen"} == set("""aligned_alloc calloc free malloc malloc_trim malloc_usable_size
        memalign posix_memalign pvalloc realloc reallocarray valloc""".split())


RIVALS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"]


@pytest.mark.parametrize("rival", RIVALS)
@pytest.mark.parametrize("order", ["{rival}:{heap}", "{heap}:{rival}"], ids=["ahead", "behind"])
def test_stands_aside_for_another_allocator(rival, order):
    preload = order.format(rival=rival, heap=HEAP)
    assert run([calls(), *EVERY_CALL], env={"LD_PRELOAD": preload, "ASIDE": 1}).stderr == ""


def test_stands_aside_for_address_sanitizer():
    checked = compiled("calls", "-fsanitize=address", f"-L{LIB}", "-Wl,--no-as-needed", "-lvgsafe-malloc")
    assert run([checked, "operators", "resizing"], env={"ASIDE": 1}).stderr == ""
    assert "attempting double-free" in run([checked, "second_free"], check=False).stderr


def test_stands_aside_for_heaptrack(tmp_path):
    linked = compiled("calls", f"-L{LIB}", "-lvgsafe-malloc")
    result = run(["heaptrack", linked, "operators", "resizing"], env={"ASIDE": 1}, cwd=tmp_path, timeout=60)
    assert "is false" not in result.stderr
    assert int(re.search(r"\sallocations:\s+(\d+)", result.stderr)[1]) > 400


@pytest.mark.parametrize("case, settings", [
    ("phases", {}),
    ("trim", {}),
    ("budget_of_16_mib", {"OMPI_MCA_memory_vgsafe_pool_retain": "16M"}),
    ("idle_after_300_ms", {"OMPI_MCA_memory_vgsafe_pool_idle_ms": "300"}),
    ("sparse", {}),
    ("growing_side_by_side", {}),
    ("address_limit", {}),
    ("mapping_in_the_way", {}),
])
def test_footprint(case, settings):
    assert run([compiled("footprint"), case], env=PRELOAD | settings).stderr == ""


def test_a_bad_setting_is_named_and_the_program_runs():
    result = run(["echo", "ran"], env=PRELOAD | {"OMPI_MCA_memory_vgsafe_pool_retain": "1.5 lots"})
    assert result.stdout == "ran\n"
    assert 'memory_vgsafe_pool_retain is "1.5 lots"' in result.stderr
