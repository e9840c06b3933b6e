"""Correct programs get no report of any kind, and exactly what they receive becomes defined."""

import shlex

import pytest

import soft_roce
from harness import PYTHON, SHARED_MEMORY, TCP, mpirun, mpirun_command, openmpi_major, program, run
from valgrind.memcheck import (
    HERE, PEER_WRITES, UCX, UCX_PEER_WRITES, assert_clean, check, gather, legal_program, new_folder,
    newest_valgrind, valgrind_command,
)

full = pytest.mark.full
MESSAGES = ["messages", "collectives"]
EVERYTHING = ["threads", *MESSAGES, "windows", "files"]


@pytest.mark.parametrize("transport, parts", [
    pytest.param([], EVERYTHING, id="default"),
    pytest.param(TCP, [*MESSAGES, "files"], id="tcp"),
    pytest.param(PEER_WRITES, MESSAGES, id="peer-writes"),
    pytest.param(UCX_PEER_WRITES, MESSAGES, id="ucx-peer-writes"),
    pytest.param([*UCX, "--mca", "osc", "ucx,sm"], EVERYTHING, id="ucx", marks=full),
    pytest.param([*SHARED_MEMORY, "--mca", "io", "^ompio"], ["files"], id="romio", marks=full),
])
def test_legal_program(transport, parts):
    assert_clean(check(legal_program(), *parts, mpi=transport))


@pytest.mark.parametrize("transport", [PEER_WRITES, UCX_PEER_WRITES], ids=["peer-writes", "ucx-peer-writes"])
def test_stock_open_mpi_fails_the_same_program(transport):
    if transport == PEER_WRITES and openmpi_major() >= 5:
        pytest.skip("btl sm of Open MPI 5.0 ignores its flags, and the receiver always reads")
    result = check(legal_program(), "messages", mpi=transport, vgsafe=False, faulty=True)
    assert "FAILED short_message" in result.stdout
    assert len(result.errors) > 20


@full
def test_windows_over_messages():
    if openmpi_major() >= 5:
        pytest.skip("osc pt2pt is part of Open MPI 4")
    assert_clean(check(legal_program(), "windows", mpi=[*TCP, "--mca", "osc", "pt2pt,sm"]))


@full
def test_newest_valgrind():
    assert_clean(check(legal_program(), *EVERYTHING, valgrind=newest_valgrind()))
    assert_clean(check(legal_program(), *MESSAGES, mpi=[*TCP], valgrind=newest_valgrind()))


def test_one_rank_under_valgrind_beside_a_native_one():
    folder = new_folder()
    on_rank_0 = f'[ "$OMPI_COMM_WORLD_RANK" != 0 ] || set -- {shlex.join(valgrind_command())} "$@"; exec "$@"'
    command = ["sh", "-c", on_rank_0, "sh", legal_program(), *MESSAGES, "windows"]
    result = gather(mpirun(*SHARED_MEMORY, *command, cwd=folder, check=False), folder)
    assert (result.returncode, result.by_rank, result.stdout) == (0, [[]], "finished\n" * 2)


def test_spawn_and_connect():
    executable = program("valgrind/dynamic.c")
    assert_clean(check(executable, *valgrind_command(), executable, ranks=1))


@full
def test_mpi4py_adds_nothing_to_python():
    def kinds(errors):
        return {(error.kind, error.stacks[0][0]) for error in errors if not error.kind.startswith("Leak")}

    env = {"PYTHONMALLOC": "malloc"}
    folder = new_folder()
    alone = gather(run([*valgrind_command(), PYTHON, "-c", "import array, pickle"], cwd=folder, env=env, check=False), folder)
    result = check(PYTHON, HERE / "with_mpi4py.py", mpi=SHARED_MEMORY, env=env, faulty=True)
    assert result.stdout == "finished\n" * 2
    assert kinds(result.errors) <= kinds(alone.errors)
    # The interpreter keeps the objects of each module that it has imported.
    assert [e for e in result.errors if "python" not in e.stacks[0][1].object] == []


@full
@pytest.mark.parametrize("transport", ["btl", "ucx", "ofi"])
def test_soft_roce(transport):
    folder = new_folder()
    own_cache = soft_roce.btl_openib() if openmpi_major() < 5 else soft_roce.BTL_UCT
    options = {"btl": own_cache, "ucx": soft_roce.PML_UCX, "ofi": soft_roce.MTL_OFI}[transport]
    command = mpirun_command(*options, *valgrind_command(), legal_program(), *MESSAGES)
    result = soft_roce.in_guest({transport: command}, folder, timeout=900)[transport]
    assert_clean(gather(result, folder))
    assert result.pins
