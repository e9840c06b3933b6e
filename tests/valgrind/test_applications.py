"""Real programs: each report that is left is the program's own."""

import re
from pathlib import Path

import pytest

from harness import SHARED_MEMORY, SOURCE
from valgrind.memcheck import check, new_folder

pytestmark = pytest.mark.full


def reports(*command, **options):
    """The output, and the kind of each report with the first object that is not libc or Valgrind's."""
    result = check(*command, mpi=SHARED_MEMORY, faulty=True, timeout=900, **options)
    assert result.returncode == 0 and len(result.by_rank) == 2, result.stderr

    def culprit(error):
        objects = (Path(frame.object).name.split(".so")[0] for frame in error.stacks[0])
        return next(name for name in objects if not re.match(r"vgpreload|libvgsafe|libc$", name))

    return result, {(error.kind, culprit(error)) for error in result.errors}


def test_netpipe():
    # With -a it sends from the buffer of a receive that it has posted.
    _, found = reports("NPopenmpi", "-n", 2, "-p", 0, "-u", 1 << 17, "-a")
    assert found == {("recv-access", "NPopenmpi")}


def test_hpc_challenge():
    folder = new_folder()
    settings = (SOURCE / "tests/plugin/hpccinf.txt").read_text()
    (folder / "hpccinf.txt").write_text(settings.replace("1000 ", "100 ").replace("64       NB", "16 NB"))
    _, found = reports("hpcc", cwd=folder)
    assert "Success=1" in (folder / "hpccoutf.txt").read_text()
    # The latency test sets only the first and last byte of its messages, RandomAccess sends whole
    # buckets that are partly filled, and one file is never closed.
    assert found == {("send-uninit", "hpcc"), ("Leak_StillReachable", "hpcc")}


def test_lammps():
    folder = new_folder()
    melt = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    (folder / "in").write_text(re.sub(r"run\s+250", "run 21", melt).replace("0 10", "0 5"))
    result, found = reports("lmp", "-log", "none", "-in", "in", cwd=folder)
    assert "Total wall time" in result.stdout
    # The OpenMP runtime keeps these from before main.
    assert found <= {("Leak_StillReachable", "libgomp")}


def test_scalapack():
    folder = new_folder()
    lines = Path("/usr/share/scalapack/LU.dat").read_text().splitlines()
    lines[4], lines[13:16] = "2", ["2", "1 2", "2 1"]  # two sizes, on the grids that two ranks fill
    (folder / "LU.dat").write_text("\n".join(lines) + "\n")
    result, _ = reports(next(Path("/usr/lib").glob("*/scalapack/openmpi-tests/xdlu")), cwd=folder)
    assert " 0 tests completed and failed" in result.stdout
    # BI_TreeComb posts the receive of the result, and then sends its own part from that buffer.
    # pdlacon branches on a local of pdgerfs that was never set, as it does without vgsafe.
    own = {("recv-access", "BI_TreeComb"), ("UninitCondition", "pdlacon_")}
    assert [e for e in result.errors if not own & {(e.kind, f.function) for f in e.stacks[0][:3]}] == []
