"""Merging of Massif's profiles."""

import re

import harness
import pytest

from cli.support import FAILED, job, mesh_place, report, vgsafe
from cli.synthetic import massif, simple_massif

TREE = [
    "n4: 1000 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.",
    " n1: 500 0x10A1: __gnu_cxx::new_allocator<int>::allocate(unsigned long) (new_allocator.h:1)",
    "  n2: 500 0x10A2: void std::vector<int>::resize(unsigned long) (vector.tcc:2)",
    "   n0: 300 0x10A3: Grid<3>::Grid(void (*)(int)) (grid.cpp:10)",
    "   n0: 200 0x10A4: __mesh_MOD_build (/home/a (old)/mesh.f90:20)",
    " n1: 250 0x40A1: grow_list (/build/ompi/list.c:5)",
    "  n1: 250 0x40A2: PMPI_Init (/build/ompi/pinit.c:6)",
    "   n0: 250 0x10A5: main (main.cpp:30)",
    " n0: 150 0x40A3: ??? (in /usr/lib/libpmix.so.2)",
    " n0: 100 in 9 places, all below massif's threshold (1.00%)",
]


def holders(heap):
    return {holder["place"]: holder["bytes"] for holder in heap["holders"]}


def test_the_peak_is_charged_to_the_users_lines(tmp_path):
    (tmp_path / "massif.out.77").write_text(massif((0, 0), (5, 1000, TREE), (9, 10)))
    (heap,) = report(tmp_path)["heaps"]
    assert (heap["peak_bytes"], heap["peak_time"], heap["bytes"]) == (1000, 5, [0, 1000, 10])
    assert {re.sub(", in .*vector.*", "", k): v for k, v in holders(heap).items()} == {
        "Grid<3>::Grid(void (*)(int)) (grid.cpp:10)": 300,
        "main (main.cpp:30), in MPI_Init": 250,
        "__mesh_MOD_build (mesh.f90:20)": 200,
        "libraries, with no frame of yours": 150,
        "small allocations, below Massif's threshold": 100,
    }


def test_an_allocation_wrapper_does_not_hide_its_callers(tmp_path):
    tree = [
        "n1: 30 (heap allocation functions)", " n2: 30 0x1: xmalloc (a.c:1)",
        "  n1: 20 0x2: mesh (a.c:2)", "   n1: 20 0x3: setup (a.c:3)", "    n0: 20 0x4: main (a.c:4)",
        "  n0: 10 0x5: main (a.c:5)",
    ]
    (tmp_path / "massif.out.77").write_text(massif((5, 30, tree)))
    assert holders(report(tmp_path)["heaps"][0]) == {
        "xmalloc (a.c:1), from mesh (a.c:2), from setup (a.c:3)": 20,
        "xmalloc (a.c:1), from main (a.c:5)": 10,
    }


def test_a_peak_that_has_no_tree_is_still_the_peak(tmp_path):
    (tmp_path / "massif.out.77").write_text(massif((5, 1000, TREE), (9, 4000)))
    (heap,) = report(tmp_path)["heaps"]
    assert heap["peak_bytes"] == sum(holders(heap).values()) == 4000
    assert holders(heap)["not recorded by Massif"] == 3000


def test_the_terminal_gets_the_table(tmp_path):
    for rank, mebibytes in enumerate([2, 8, 4]):
        (tmp_path / f"massif.out.{rank}").write_text(simple_massif(mebibytes << 20))
    text = vgsafe("report", tmp_path).stdout
    assert "8.0 MiB on rank 1; median 4.0 MiB, lowest 2.0 MiB, sum 14.0 MiB" in text
    assert re.findall(r"^  rank (\d) +(\S+) MiB +1.00 s  grow \(app.c:7\)", text, re.M) == [
        ("1", "8.0"), ("2", "4.0"), ("0", "2.0"),
    ]


def test_a_profile_cut_inside_a_snapshot_is_never_clean(tmp_path):
    text = massif((1, 10), (5, 1000, TREE))
    for length in range(text.index("snapshot=1"), len(text) - 2, 13):
        (tmp_path / "massif.out.0").write_text(text[:length])
        found = report(tmp_path, status=FAILED)
        assert found["failures"][0]["ranks"] == "0"
        assert found["heaps"][0]["bytes"][0] == 10


def test_a_bad_figure_is_named_by_its_line(tmp_path):
    (tmp_path / "massif.out.5").write_text(simple_massif(4000).replace("_B=2000", "_B=2,000"))
    assert report(tmp_path, status=FAILED)["failures"][0]["see"].endswith("massif.out.5:16")


@pytest.mark.parametrize("resave", [
    lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n"), str.rstrip,
    lambda text: text.replace("\n", " \n") + "\n",
], ids=["bom", "crlf", "no last newline", "trailing blanks"])
def test_a_profile_that_was_saved_again_reads_the_same(tmp_path, resave):
    file = tmp_path / "massif.out.5"
    file.write_text(massif((1, 10), (5, 1000, TREE)))
    expected = report(file)
    file.write_bytes(resave(file.read_text()).encode())
    assert report(file) == expected


def test_the_users_own_profiles_have_the_peak_that_massif_found(tmp_path):
    harness.mpirun("valgrind", "-q", "--tool=massif", job(), "grow", cwd=tmp_path)
    heaps = report(tmp_path)["heaps"]
    assert len(heaps) == 2
    for heap in heaps:
        figures = re.findall(r"heap_B=(\d+)\nmem_heap_extra_B=(\d+)", open(heap["file"]).read())
        assert heap["peak_bytes"] == max(int(used) + int(extra) for used, extra in figures)
        assert sum(holders(heap).values()) == heap["peak_bytes"]
    assert {holders(heap)[mesh_place()] for heap in heaps} == {16 << 20, 32 << 20}
