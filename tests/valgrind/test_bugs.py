"""Each bug is found, at its line and with the call that started it, and its legal twin is silent."""

import functools
import re

import pytest

from harness import PYTHON, SHARED_MEMORY, SOURCE, TCP, mpirun, openmpi_major, program
from valgrind.memcheck import (
    HERE, PEER_WRITES, UCX, assert_clean, assert_reports, check, expected_in, new_folder, newest_valgrind,
)

SOURCES = ["buffer_bugs.c", "object_bugs.c"]
KINDS = re.findall(r'X\(\w+, "([a-z-]+)"', (SOURCE / "opal_memory_vgsafe/mpicheck/checks.h").read_text())


def built(source):
    return program(f"valgrind/{source}")


@functools.cache
def faulty_run(source):
    return check(built(source), "bug", mpi=SHARED_MEMORY, faulty=True)


def checks_off(*names):
    return [*SHARED_MEMORY, "--mca", "memory_vgsafe_checks_off", ",".join(names)]


@pytest.mark.parametrize("report", [r for source in SOURCES for r in expected_in(source)], ids=str)
def test_bug_is_found(report):
    assert [any(map(report.matches, errors)) for errors in faulty_run(report.source).by_rank] == [True] * 2


@pytest.mark.parametrize("source", SOURCES)
def test_nothing_else_is_reported(source):
    assert_reports(faulty_run(source), expected_in(source))


@pytest.mark.parametrize("source", SOURCES)
def test_legal_twins_are_silent(source):
    assert_clean(check(built(source), mpi=SHARED_MEMORY))


def test_every_kind_has_a_test_and_a_page():
    tested = {report.kind for source in SOURCES for report in expected_in(source)}
    assert set(KINDS) - tested == {"window-memory"}  # Its reports are Memcheck's own.
    page = (SOURCE / "docs" / "valgrind.md").read_text()
    assert [kind for kind in KINDS if f"`{kind}`" not in page] == []


@pytest.mark.full
@pytest.mark.parametrize("source", SOURCES)
def test_newest_valgrind(source):
    options = {"mpi": SHARED_MEMORY, "valgrind": newest_valgrind()}
    assert_reports(check(built(source), "bug", faulty=True, **options), expected_in(source))
    assert_clean(check(built(source), **options))


@pytest.mark.full
@pytest.mark.parametrize("transport", [TCP, UCX, PEER_WRITES], ids=["tcp", "ucx", "peer-writes"])
def test_buffer_bugs_on_other_transports(transport):
    assert_reports(check(built(SOURCES[0]), "bug", mpi=transport, faulty=True), expected_in(SOURCES[0]))


@pytest.mark.parametrize("source", [SOURCES[0], pytest.param(SOURCES[1], marks=pytest.mark.full)])
@pytest.mark.parametrize("half", [0, pytest.param(1, marks=pytest.mark.full)])
def test_kinds_are_turned_off_by_name(source, half):
    off = [kind for kind in KINDS if kind != "window-memory"][half::2]
    result = check(built(source), "bug", mpi=checks_off(*off), faulty=True)
    named = {report.kind for report in expected_in(source)} & set(KINDS)
    assert {error.kind for error in result.errors} & set(KINDS) == named - set(off)


def test_unknown_name_is_refused():
    result = mpirun(*checks_off("send-uninit", "send-uninitialised"), built("phases.c"), check=False)
    assert result.returncode != 0 and "finished" not in result.stdout
    assert "no check named 'send-uninitialised'; choose from send-modified, " in result.stderr


def test_plain_valgrind_counts_errors_and_obeys_suppressions():
    def plain(*options):
        return mpirun("valgrind", "--error-exitcode=7", *options, built("phases.c"), ranks=1, check=False)

    result = plain("--gen-suppressions=all")
    assert result.returncode == 7
    assert "vgsafe[send-uninit]: the data to be sent is uninitialised" in result.stderr
    assert "vgsafe[comm-leak]: a communicator was never freed" in result.stderr
    assert "3 errors from 3 contexts" in result.stderr and "hwloc" not in result.stderr
    rules = new_folder() / "user.supp"
    rules.write_text("\n".join(re.findall(r"^\{.*?^\}", result.stderr, re.M | re.S)) + "\n")
    assert plain(f"--suppressions={rules}").returncode == 0


@pytest.mark.parametrize("binding", ["F08", *(pytest.param(b, marks=pytest.mark.full) for b in ("HEADER", "MODULE"))])
def test_fortran(binding):
    executable = program("valgrind/bindings.F90", f"-D{binding}", "-w")
    assert_reports(check(executable, "bug", mpi=SHARED_MEMORY, faulty=True), expected_in("bindings.F90"))
    assert_clean(check(executable, mpi=PEER_WRITES))


@pytest.mark.full
def test_mpi4py_bug_is_found():
    result = check(PYTHON, HERE / "with_mpi4py.py", "bug", mpi=SHARED_MEMORY, faulty=True,
                   options=["--leak-check=no", "--show-leak-kinds=none"], env={"PYTHONMALLOC": "malloc"})
    assert [error.kind for error in result.errors if error.kind in KINDS] == ["send-modified"] * 2


def test_sessions_and_partitions():
    if openmpi_major() < 5:
        pytest.skip("needs Open MPI 5")
    assert_reports(check(built("mpi4.c"), "bug", faulty=True), expected_in("mpi4.c"))
    assert_clean(check(built("mpi4.c")))
