"""Real programs, with and without vgsafe."""

import re
import shutil

import pytest
from harness import PYTHON, SHARED_MEMORY, SOURCE, STATS, mpirun, stats


def both_ways(results_of, *command, **keywords):
    stock = results_of(mpirun(*command, vgsafe=False, **keywords))
    ours = mpirun(*STATS, *command, **keywords)
    assert sorted(stats(ours.stderr)) == [0, 1]
    assert results_of(ours) == stock
    return stock


@pytest.mark.parametrize("tool, whole", [
    ("massif", r"(?s)heap_tree=peak.*NPopenmpi"),
    ("callgrind", r"(?s)PMPI_Finalize.*\ntotals: \d+\n$"),
])
def test_netpipe_leaves_a_profile_for_each_rank(tool, whole, tmp_path):
    result = mpirun(*SHARED_MEMORY, *STATS, "valgrind", f"--tool={tool}", f"--{tool}-out-file=profile.%q{{OMPI_COMM_WORLD_RANK}}",
                    "NPopenmpi", "-n", 2, "-p", 0, "-u", 1 << 20, cwd=tmp_path)
    assert sorted(stats(result.stderr)) == [0, 1] and "Process terminating" not in result.stderr
    for rank in range(2):
        assert re.search(whole, (tmp_path / f"profile.{rank}").read_text())


def test_hpc_challenge_gives_the_same_results(tmp_path):
    shutil.copy(SOURCE / "tests/plugin/hpccinf.txt", tmp_path)

    def residuals(_):
        output = tmp_path / "hpccoutf.txt"
        lines = re.findall(r"(?m)^(?:Success|HPL_\w*norm\w*|PTRANS_residual|MPIRandomAccess\w*_Errors)=.*", output.read_text())
        output.unlink()
        return lines

    results = both_ways(residuals, "hpcc", cwd=tmp_path)
    assert "Success=1" in results and len(results) >= 8


def test_lammps_gives_the_same_results():
    def thermodynamics(result):
        return re.search(r"(?s)Step +Temp.*?\n(.*?)Loop time", result.stdout)[1]

    table = both_ways(thermodynamics, "lmp", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt")
    assert table.count("\n") == 6


def test_mpi4py_gives_the_same_results():
    digests = both_ways(lambda result: result.stdout, PYTHON, SOURCE / "tests/plugin/transfers.py")
    assert len(digests.split()) == 2
