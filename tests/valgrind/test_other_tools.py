"""Profilers, MPI_Pcontrol, the race detectors and AddressSanitizer."""

import re

import pytest

from harness import SHARED_MEMORY, TCP, mpirun, program
from valgrind.memcheck import HERE, assert_clean, assert_reports, check, expected_in, legal_program, new_folder

PCONTROL = [*SHARED_MEMORY, "--mca", "memory_vgsafe_pcontrol", "1"]
ASAN = "-fsanitize=address"


def profile(tool, *options, ranks=1, mpi=PCONTROL):
    folder = new_folder()
    result = mpirun(*mpi, "valgrind", "-q", f"--tool={tool}", *options, program("valgrind/phases.c"),
                    ranks=ranks, cwd=folder)
    assert (result.stdout, result.stderr) == ("finished\n" * ranks, "")
    return folder


@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_pcontrol_behind_a_profiler(how):
    if how == "linked":
        executable, preload = program("valgrind/phases.c", HERE / "profiler.c"), []
    else:
        executable = program("valgrind/phases.c")
        preload = ["-x", f"LD_PRELOAD={program('valgrind/profiler.c', '-shared', '-fPIC')}"]
    result = check(executable, "ask", mpi=[*PCONTROL, *preload], ranks=1, faulty=True)
    assert "profiled 1 1 4\n" in result.stdout
    assert_reports(result, expected_in("phases.c"), ranks=1)


def test_pcontrol_steers_callgrind():
    folder = profile("callgrind", "--callgrind-out-file=out")
    assert "work_while_on" in (folder / "out.1").read_text()
    assert not any("work_while_off" in path.read_text() for path in folder.glob("out*"))


@pytest.mark.parametrize("ranks", [1, 2])
def test_massif_charges_a_window_once_to_its_caller(ranks):
    snapshots = [path.read_text() for path in profile("massif", ranks=ranks).glob("massif.pcontrol.*.1")]
    assert len(snapshots) == ranks
    for snapshot in snapshots:
        charged = sum(map(int, re.findall(r"n\d+: (\d+) 0x\w+: make_window", snapshot)))
        assert 3000000 <= charged < 3300000


def test_dhat_has_nothing_to_say():
    (output,) = profile("dhat", "--dhat-out-file=out").iterdir()
    assert '": ???"' not in output.read_text() and "PMPI_Init" in output.read_text()


@pytest.mark.parametrize("tool", ["helgrind", "drd"])
def test_race_detector_finds_only_the_users_race(tool):
    result = check(program("valgrind/own_faults.c"), "race", tool=tool, mpi=SHARED_MEMORY, faulty=True)
    assert result.errors and [e for e in result.errors if e.stacks[0][0].function != "race"] == []


@pytest.mark.full
@pytest.mark.parametrize("tool", ["helgrind", "drd"])
@pytest.mark.parametrize("transport", [SHARED_MEMORY, TCP], ids=["shared-memory", "tcp"])
def test_race_detector_is_silent(tool, transport):
    assert_clean(check(legal_program(), "threads", "messages", "collectives", "files", tool=tool, mpi=transport))


def test_address_sanitizer_passes_a_correct_program():
    command = [legal_program(ASAN), "threads", "collectives", "windows", "files"]
    assert mpirun(*command, cwd=new_folder()).stdout == "finished\n" * 2
    stock = mpirun(*command, cwd=new_folder(), vgsafe=False, check=False)
    assert stock.returncode != 0 and "LeakSanitizer" in stock.stderr


def test_address_sanitizer_reports_the_programs_leaks():
    result = mpirun(program("valgrind/own_faults.c", ASAN), "leak", ranks=1, check=False)
    assert result.returncode != 0
    assert sorted(map(int, re.findall(r"leak of (\d+) byte", result.stderr))) == [13, 40, 100]
