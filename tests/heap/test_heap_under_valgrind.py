"""The crash at exit, and what each tool sees of the heap."""

import re

import pytest
from harness import PREFIX, program, run

HEAP = PREFIX / "lib/libvgsafe-malloc.so"
# With this option Valgrind leaves the library's entry points in place, so every call runs them.
KEEP = "--soname-synonyms=somalloc=nouserintercepts"
MODES = pytest.mark.parametrize("mode", [[], [KEEP]], ids=["replaced", "nouserintercepts"])
PROFILES = {"massif": "mem_heap_B=", "dhat": '"ftbl"', "callgrind": "totals:", "cachegrind": "summary:"}


def linked(source, library, compiler="cc"):
    flags = ("-w", "-fno-builtin", "-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}")
    return program(f"heap/{source}", *flags, compiler=compiler)


def valgrind(tool, *arguments, folder):
    output = [f"--{tool}-out-file=profile"] if tool in PROFILES else []
    command = ["valgrind", f"--tool={tool}", "--run-libc-freeres=yes", *output, *arguments]
    return run(command, cwd=folder, check=False)


def test_a_naive_free_crashes_in_freeres(tmp_path):
    naive = program("heap/naive_free.c", "-shared", "-fPIC", compiler="cc")
    report = valgrind("massif", KEEP, linked("exits.c", naive), folder=tmp_path).stderr
    assert re.search(r"signal 11 \(SIGSEGV\).*_int_free.*\bfree\b.*freeres", report, re.S)


@MODES
@pytest.mark.parametrize("tool", [*PROFILES, "memcheck", "helgrind", "drd", "lackey", "none"])
def test_the_same_program_exits_cleanly_on_the_heap(tool, mode, tmp_path):
    result = valgrind(tool, "-v", *mode, linked("exits.c", HEAP), folder=tmp_path)
    assert result.returncode == 0 and "main done" in result.stdout
    assert not re.search(r"SIGSEGV|SIGABRT|ERROR SUMMARY: [1-9]|unknown DHAT", result.stderr)
    if mode:
        assert not re.search(r"REDIR.*libvgsafe-malloc", result.stderr)
    if tool in PROFILES:
        profile = (tmp_path / "profile").read_text()
        assert PROFILES[tool] in profile and "main" in profile


def test_massif_counts_the_heaps_own_pages(tmp_path):
    result = valgrind("massif", "--pages-as-heap=yes", linked("exits.c", HEAP), folder=tmp_path)
    assert result.returncode == 0 and "SIGSEGV" not in result.stderr
    assert "vgsafe::heap::small_blocks::start" in (tmp_path / "profile").read_text()


@MODES
def test_memcheck_finds_planted_bugs_and_nothing_else(mode, tmp_path):
    planted = linked("planted.cpp", HEAP, "c++")
    options = ["-q", "--leak-check=full", *mode]
    assert valgrind("memcheck", *options, "--show-leak-kinds=all", planted, "blocks", folder=tmp_path).stderr == ""
    report = valgrind("memcheck", *options, planted, "bugs", folder=tmp_path).stderr
    assert sorted(re.findall(r"^==\d+== (\w[^\n]*?)(?: in loss record.*)?$", report, re.M)) == [
        "800,080 (400,040 direct, 400,040 indirect) bytes in 2 blocks are definitely lost",
        "Conditional jump or move depends on uninitialised value(s)",
        "Invalid write of size 1",
        "Invalid write of size 1",
        "Mismatched free() / delete / delete []",
    ]
    counted = valgrind("memcheck", *mode, planted, "bugs", folder=tmp_path).stderr
    assert "ERROR SUMMARY: 8 errors from 4 contexts" in counted


@MODES
def test_massif_counts_each_block_once_at_its_caller(mode, tmp_path):
    valgrind("massif", *mode, "--peak-inaccuracy=0", linked("planted.cpp", HEAP, "c++"), "blocks", folder=tmp_path)
    peak = (tmp_path / "profile").read_text().split("heap_tree=peak")[1].split("#---")[0]
    callers = {name: int(size) for size, name in re.findall(r"^ n\d+: (\d+) 0x\w+: (\w+)", peak, re.M)}
    assert callers == {
        "by_malloc": 1_000_000, "by_calloc": 2_000_000, "by_realloc": 3_000_000,
        "by_aligned_alloc": 4_000_000, "by_new": 5_000_000, "by_posix_memalign": 6_000_000,
    }
