"""The installed headers, libraries and package files, through the examples."""

import shlex
import signal

import pytest
from harness import PREFIX, SCRATCH, SOURCE, program, run
from soft_roce import in_guest

EXAMPLES = SOURCE / "examples"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
OUTPUT = {
    "buffers": "99 of 100 rounds found their buffer pinned\n",
    "containers": "200 buffers needed 2 pins\n",
    "heap": "the heap is serving\n",
}


def built_with(package, source, *flags):
    found = shlex.split(run(["pkg-config", "--cflags", "--libs", package]).stdout)
    return program(source, *flags, *found, compiler="c++" if str(source).endswith("pp") else "cc")


@pytest.mark.parametrize("source, package, standard", [
    ("buffers.c", "vgsafe", "c99"),
    ("containers.cpp", "vgsafe", "c++17"),
    ("heap.c", "vgsafe-malloc", "c99"),
])
def test_example_with_pkg_config(source, package, standard):
    example = built_with(package, EXAMPLES / source, *STRICT, f"-std={standard}")
    assert run([example]).stdout == OUTPUT[example.name]


def test_examples_with_cmake(tmp_path):
    run(["cmake", "-S", EXAMPLES, "-B", tmp_path])
    run(["cmake", "--build", tmp_path])
    assert {name: run([tmp_path / name]).stdout for name in OUTPUT} == OUTPUT
    assert (tmp_path / "rdma_write").exists()


@pytest.mark.parametrize("heap", [None, PREFIX / "lib/libvgsafe-malloc.so"], ids=["glibc", "heap"])
def test_a_second_free_is_named(heap):
    result = run([built_with("vgsafe", "api/misuse.c"), "twice"], env={"LD_PRELOAD": heap}, check=False)
    assert result.returncode == -signal.SIGABRT
    assert "that block is already free" in result.stderr


def test_memcheck_sees_blocks_at_their_caller():
    report = run(["valgrind", "-q", built_with("vgsafe", "api/misuse.c"), "overflow"]).stderr
    after_malloc = report.split("0 bytes after a block of size 1,048,576 alloc'd\n")[1].splitlines()[1]
    assert "main (misuse.c" in after_malloc


@pytest.fixture(scope="module")
def guest():
    folder = SCRATCH / "api-guest"
    folder.mkdir(exist_ok=True)
    return in_guest({
        "example": [built_with("vgsafe-verbs", EXAMPLES / "rdma_write.c", "-Wall", "-Werror"), 1],
        "edges": [built_with("vgsafe-verbs", "api/verbs_edges.c")],
    }, folder, timeout=120)


def test_verbs_example_registers_each_buffer_once(guest):
    assert guest["example"].stdout == "20 writes arrived, with 2 registrations\n", guest["example"].stderr
    assert guest["example"].pins == [1 << 20] * 2


def test_verbs_rights_and_errors(guest):
    assert guest["edges"].stdout.splitlines() == [
        "more rights register again: 1",
        "fewer rights hit: 1",
        "zero-based: Invalid argument",
        "unmapped: Bad address",
        "domain is free of regions: 1",
    ]
